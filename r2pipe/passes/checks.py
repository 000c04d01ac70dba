"""The pass over the residuals: the sums behind the checks, robust errors and the guard."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.covariance import se_kind
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.records import floats, read, read_moments
from r2pipe.passes.scanner import ISOLATED_ABOVE, Leverages, Scanner, require_same_rows
from r2pipe.passes.totals import Totals
from r2pipe.passes.wide.moving import Moved
from r2pipe.passes.wide.sums import MomentSums, ProductSums
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class ResidualQuery(Leverages):
    template = "checks/residuals"
    direction: Floats | None
    typical_share: Floats
    low: Floats | None
    high: Floats | None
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


def sandwich_kind(fitted: Fitted) -> str | None:
    """The errors whose sums the residual pass takes on its way, if any."""
    kind = se_kind(fitted.design)
    return kind if kind in ("hc1", "hc3") and not isinstance(fitted, PooledFit) else None


def residual_pass(scanner: Scanner, fitted: Fitted, totals: Totals | None) -> Residuals:
    """Without `totals`, it leaves out what only the checks need."""
    design, sandwich = fitted.design, sandwich_kind(fitted)
    checks = totals is not None and design.spec.diagnostics
    if not fitted.size or not (
        checks or se_kind(design) == "hc3" or sandwich or design.outcome.form == "log"
    ):
        return Residuals(read(ResidualSums, pl.DataFrame(height=fitted.size)), None)
    progress.announce("Checking the residuals")
    numeric = numeric_variables(design)
    query = ResidualQuery(
        scale=fitted.scale,
        base_leverage=fitted.base_leverage,
        direction=_direction(fitted),
        typical_share=1 / fitted.df_resid,
        low=totals.low[numeric] if totals else None,
        high=totals.high[numeric] if totals else None,
        numeric=numeric,
        checks=checks,
        sandwich=sandwich,
    )
    if scanner.is_wide:
        return _with_numpy(scanner, fitted, query)
    found = scanner.per_group(query, fitted.solution)
    require_same_rows(floats(found["n"]), fitted.solution.n)
    return Residuals(read(ResidualSums, found), read_moments(found, fitted.n_terms) if sandwich else None)


def _with_numpy(scanner: Scanner, fitted: Fitted, query: ResidualQuery) -> Residuals:
    """NumPy finds f, which is one more coordinate, and sums the products with v. SQL does all the rest."""
    k, direction = fitted.n_terms, _direction(fitted)
    with_powers, scores = ProductSums(fitted.size, 2, k + 1), MomentSums(fitted.size, k)

    def beside(rows: Moved) -> list[pl.Series]:
        tiles, w = rows.tiles, rows.tiles.weights(rows.batch)
        f = np.einsum("jt,jtr->tr", direction[:, tiles.owner], rows.v[:-1])
        if query.checks:
            with_powers.add(tiles, np.stack([square := w * f * f, square * f]), rows.v)
        if query.sandwich:
            inflation = _inflation(rows, w, fitted) if query.sandwich == "hc3" else 1
            scores.add_weighted(tiles, rows.bordered[:-1], (w * rows.v[-1] * inflation) ** 2)
        return [pl.Series("f", tiles.collect(f))]

    found = scanner.per_group(replace(query, direction=None), fitted.solution, beside)
    require_same_rows(floats(found["n"]), fitted.solution.n)
    sums = read(ResidualSums, found)
    return Residuals(
        replace(sums, with_powers=np.concatenate(with_powers.sums)) if query.checks else sums,
        scores.moments() if query.sandwich else None,
    )


def _direction(fitted: Fitted) -> Floats:
    """What turns v into the fitted value, with a mean square of 1."""
    return fitted.direction * np.sqrt(fitted.solution.weight)


def _inflation(rows: Moved, w: Floats, fitted: Fitted) -> Floats:
    """As in sql/checks/_left_out.sql, with 0 for NULL."""
    own = rows.batch.get_column("base_leverage", default=None)  # That of the row's absorbed level.
    base = rows.tiles.of_sets(fitted.base_leverage) if own is None else rows.tiles.deal(own)
    leverage = w * (base + rows.squared_length)
    return np.where(leverage < ISOLATED_ABOVE, 1 / (1 - leverage), 0)
