"""The pass over the residuals: the sums behind the checks, robust errors and the guard."""

from dataclasses import dataclass

import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import floats, read, read_moments
from r2pipe.passes.scanner import Leverages, Scanner, require_same_rows
from r2pipe.passes.totals import Totals


@dataclass(frozen=True)
class ResidualQuery(Leverages):
    template = "checks/residuals"
    direction: Floats
    checks: bool
    sandwich: str | None


@dataclass(frozen=True)
class ResidualSums:
    """The columns of sql/checks/residuals.sql. Those that were not asked for are NaN."""

    n_isolated: Floats
    press: Floats
    influence: Floats
    max_leverage: Floats
    max_unit_leverage: Floats
    curve_residual: Floats
    curve_square: Floats
    curve_terms: Floats  # (terms, groups)
    spread_square: Floats
    spread_fitted: Floats
    fitted_sum: Floats
    fitted_square: Floats
    smearing: Floats


@dataclass(frozen=True)
class Residuals:
    sums: ResidualSums
    scores: Moments | None  # Of the unit-length coordinates, weighted by the squared residuals.


def residual_pass(
    scanner: Scanner, fitted: Fitted, totals: Totals, *, checks: bool, sandwich: str | None
) -> Residuals:
    """`sandwich` is "hc1" or "hc3" if those errors are wanted."""
    if not fitted.size or not (checks or sandwich or fitted.design.outcome.form == "log"):
        return Residuals(read(ResidualSums, pl.DataFrame(height=fitted.size)), None)
    progress.announce("Checking the residuals")
    query = ResidualQuery(fitted.scale, fitted.base_leverage, fitted.direction, checks, sandwich)
    found = scanner.per_group(query, fitted.solution)
    require_same_rows(floats(found["n"]), fitted.solution.n)
    return Residuals(read(ResidualSums, found), read_moments(found, fitted.n_terms) if sandwich else None)
