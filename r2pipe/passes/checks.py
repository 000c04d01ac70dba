"""The pass over the residuals: the sums behind the checks, robust errors and the guard."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.covariance import se_kind
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import floats, read, read_moments
from r2pipe.passes.scanner import Leverages, Scanner, require_same_rows
from r2pipe.passes.totals import Totals
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class ResidualQuery(Leverages):
    template = "checks/residuals"
    direction: Floats
    typical_share: Floats
    low: Floats
    high: Floats
    numeric: list[int]
    checks: bool
    sandwich: str | None


@dataclass(frozen=True)
class CurveSums:
    """The columns of sql/checks/_curve.sql."""

    powers: Floats  # (6, groups)
    with_powers: Floats  # (powers × k, groups)


@dataclass(frozen=True)
class ResidualSums(CurveSums):
    """The columns of sql/checks/residuals.sql. Those that were not asked for are NaN."""

    n_isolated: Floats
    press: Floats
    influence: Floats
    term_influence: Floats
    max_leverage: Floats
    max_unit_leverage: Floats
    worst_share: Floats
    sizes: Floats  # (3, groups)
    size_square: Floats
    plain_powers: Floats  # (4, groups)
    n_at_ends: Floats  # (numeric variables, groups)
    smearing: Floats


@dataclass(frozen=True)
class Residuals:
    sums: ResidualSums
    scores: Moments | None  # Of the unit-length coordinates, weighted by the squared residuals.


def numeric_variables(design: Design) -> list[int]:
    """The positions in z of the numeric terms and the outcome."""
    return [*range(len(design.numeric)), len(design.predictors)]


def residual_pass(
    scanner: Scanner, fitted: Fitted, totals: Totals, *, checks: bool, sandwich: str | None
) -> Residuals:
    """`sandwich` is "hc1" or "hc3" if those errors are wanted."""
    if not fitted.size or not (
        checks or se_kind(fitted.design) == "hc3" or sandwich or fitted.design.outcome.form == "log"
    ):
        return Residuals(read(ResidualSums, pl.DataFrame(height=fitted.size)), None)
    progress.announce("Checking the residuals")
    query = ResidualQuery(
        scale=fitted.scale,
        base_leverage=fitted.base_leverage,
        direction=fitted.direction * np.sqrt(fitted.solution.weight),
        typical_share=1 / fitted.df_resid,
        low=totals.low[: fitted.n_terms + 1],
        high=totals.high[: fitted.n_terms + 1],
        numeric=numeric_variables(fitted.design),
        checks=checks,
        sandwich=sandwich,
    )
    found = scanner.per_group(query, fitted.solution)
    require_same_rows(floats(found["n"]), fitted.solution.n)
    return Residuals(read(ResidualSums, found), read_moments(found, fitted.n_terms) if sandwich else None)
