"""The ranges table, and what the scoring query needs to know of each group."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.guard.domain import Domain, Limits, find_domain
from r2pipe.guard.margins import widened
from r2pipe.guard.strays import Spread
from r2pipe.passes.checks import ResidualSums
from r2pipe.passes.records import basis_columns, by_group_and_term, defined, spread_over, to_lists
from r2pipe.passes.scanner import Scanner
from r2pipe.passes.totals import Totals
from r2pipe.terms.design import Design

# A row is far from the data above this multiple of the largest training leverage. In simulation that
# refuses under 1% of ordinary rows from n = 20 up, and 99% of rows that break a correlation of 0.95.
LEVERAGE_FACTOR = 2
# Bounds are widened by this part of a term's precision, so that the DOUBLE 0.1 is within a range that
# ends at the FLOAT 0.1, and a logarithm that another engine rounds differently stays inside.
BOUND_TOLERANCE = 1 / 4


def guard_tables(
    scanner: Scanner,
    fitted: Fitted,
    moments: Moments,
    totals: Totals,
    residuals: ResidualSums,
    isolated: pl.Series,
) -> dict[str, pl.DataFrame]:
    """The tables `ranges` and `model`, for the fitted groups. `moments` are those of the first pass."""
    whole = Limits(residuals.max_unit_leverage, residuals.n_isolated, totals.low, totals.high)
    domain = find_domain(scanner, fitted, Spread.of(moments, totals), whole, isolated)
    bounds = widened(fitted.design, domain.low, domain.high)
    return {
        "ranges": _ranges(fitted.design, totals, bounds),
        "model": _model(fitted, domain, bounds, residuals.smearing).hstack(_strays(domain, totals)),
    }


def _ranges(design: Design, totals: Totals, bounds: tuple[Floats, Floats]) -> pl.DataFrame:
    rows = len(design.ranged)
    guard = np.full((2, rows, totals.low.shape[1]), np.nan)
    guard[:, : len(design.predictors)] = bounds
    numbers = {
        "min_value": totals.low[:rows],
        "max_value": totals.high[:rows],
        "guard_low": guard[0],
        "guard_high": guard[1],
    }
    terms = pl.DataFrame([(term.name, role) for role, term in design.ranged], ["term", "role"], orient="row")
    return by_group_and_term(terms, numbers)


def _model(fitted: Fitted, domain: Domain, bounds: tuple[Floats, Floats], smearing: Floats) -> pl.DataFrame:
    design, solution, whole = fitted.design, fitted.solution, fitted.without_effects or fitted
    guard_low, guard_high = _tolerant(design, *bounds)
    position = {term.name: i for i, term in enumerate(design.measured) if term.form == "dummy"}
    levels = [position[c.dummy(level).name] for c in design.categories for level in c.levels]
    lists = {
        "scale": fitted.scale,
        "slack": solution.alias_tolerance,
        "low": np.nan_to_num(domain.low),
        "high": np.nan_to_num(domain.high),
        "guard_low": guard_low,
        "guard_high": guard_high,
    }
    return pl.DataFrame(height=fitted.size).with_columns(
        lone=domain.isolated,
        smearing=defined(smearing / solution.weight),
        **basis_columns(solution),
        **{name: to_lists(values) for name, values in lists.items()},
        seen=to_lists(domain.high[levels]) if levels else pl.lit(None, pl.List(pl.Float64)),
        base_leverage=pl.Series(fitted.base_leverage),
        leverage_limit=defined(LEVERAGE_FACTOR * domain.max_distance),
        mean_weight=pl.Series(solution.weight / solution.n),
        outcome_mean=pl.Series(whole.solution.center[-1] + whole.outcome_offset),
        sigma=pl.Series(fitted.sigma),
        half_width=pl.Series(fitted.t_critical * fitted.sigma),
    )


def _strays(domain: Domain, totals: Totals) -> pl.DataFrame:
    """The columns that only a group with stray values has."""
    usual, strays, groups = domain.usual, domain.strays, domain.stray_groups
    low, high = (ends[: len(strays.below), groups] for ends in (totals.low, totals.high))
    ends = [*_tolerant(usual.design, low, strays.below), *_tolerant(usual.design, strays.above, high)]
    columns = {
        "strays": to_lists(np.vstack(ends)),
        **{f"usual_{name}": column for name, column in basis_columns(usual.solution).items()},
        "usual_scale": to_lists(usual.scale),
        "usual_base_leverage": usual.base_leverage,
    }
    table = spread_over(pl.DataFrame(columns), groups, domain.max_distance.size)
    return table.with_columns(pl.col("strays").fill_null([]))


def _tolerant(design: Design, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The first terms' bounds, widened by round-off. A range that ends before it starts stays empty."""
    precision = np.array([term.precision for term in design.predictors[: len(low)]])[:, None]
    size = np.where(low <= high, np.maximum(np.abs(low), np.abs(high)), 0)
    return low - BOUND_TOLERANCE * precision * size, high + BOUND_TOLERANCE * precision * size
