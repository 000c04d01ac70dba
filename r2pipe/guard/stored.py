"""The ranges table, and what the scoring query needs to know of each group."""

import numpy as np
import polars as pl

from r2pipe.columns import fold
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import ResidualSums
from r2pipe.passes.records import basis_columns, by_group_and_term, defined, to_lists
from r2pipe.passes.totals import Totals
from r2pipe.terms.design import Design, Term

# A row is far from the data above this multiple of the largest training leverage. In simulation that
# refuses under 1% of ordinary rows from n = 20 up, and 99% of rows that break a correlation of 0.95.
LEVERAGE_FACTOR = 2
# Bounds are widened by this part of a term's precision, so that the DOUBLE 0.1 is within a range that
# ends at the FLOAT 0.1, and a logarithm that another engine rounds differently stays inside.
BOUND_TOLERANCE = 1 / 4


def ranges(design: Design, totals: Totals) -> pl.DataFrame:
    """The ranges table, with `gid` for the group."""
    low, high = totals.low, totals.high
    rows, groups = len(design.ranged), low.shape[1]
    guard = np.full((2, rows, groups), np.nan)
    guard[:, : len(design.predictors)] = _widened(design, low, high)
    numbers = {
        "min_value": low[:rows],
        "max_value": high[:rows],
        "guard_low": guard[0],
        "guard_high": guard[1],
    }
    terms = pl.DataFrame([(term.name, role) for role, term in design.ranged], ["term", "role"], orient="row")
    return by_group_and_term(terms, numbers)


def scoring(fitted: Fitted, totals: Totals, residuals: ResidualSums, isolated: pl.Series) -> pl.DataFrame:
    design, solution, low, high = fitted.design, fitted.solution, totals.low, totals.high
    guard_low, guard_high = _widened(design, low, high)
    precision = np.array([[term.precision] for term in design.predictors])
    tolerance = BOUND_TOLERANCE * precision * np.maximum(np.abs(guard_low), np.abs(guard_high))
    position = {term.name: i for i, term in enumerate(design.measured) if term.form == "dummy"}
    levels = [position[c.dummy(level).name] for c in design.categories for level in c.levels]
    lists = {
        "scale": fitted.scale,
        "slack": solution.alias_tolerance,
        "low": np.nan_to_num(low),
        "high": np.nan_to_num(high),
        "guard_low": guard_low - tolerance,
        "guard_high": guard_high + tolerance,
    }
    # With absorbed effects the passes leave the level's part out of a leverage, and the guard has the group's.
    base = fitted.base_leverage if design.absorb else np.zeros(fitted.size)
    whole = fitted.without_effects or fitted
    return pl.DataFrame(height=fitted.size).with_columns(
        lone=isolated + pl.Series(base),
        smearing=defined(residuals.smearing / solution.weight),
        **basis_columns(solution),
        **{name: to_lists(values) for name, values in lists.items()},
        seen=to_lists(high[levels]) if levels else pl.lit(None, pl.List(pl.Float64)),
        base_leverage=pl.Series(fitted.base_leverage),
        leverage_limit=defined(LEVERAGE_FACTOR * (residuals.max_unit_leverage + base)),
        mean_weight=pl.Series(solution.weight / solution.n),
        outcome_mean=pl.Series(whole.solution.center[-1] + whole.outcome_offset),
        sigma=pl.Series(fitted.sigma),
        half_width=pl.Series(fitted.t_critical * fitted.sigma),
    )


def _widened(design: Design, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    terms = len(design.predictors)
    low, high = low[:terms], high[:terms]
    margins = np.array([_margin(design, term, high[j] - low[j]) for j, term in enumerate(design.predictors)])
    return low - margins, high + margins


def _margin(design: Design, term: Term, width: Floats) -> Floats:
    margin = design.spec.margin
    if term.form == "dummy":
        return np.zeros_like(width)
    if not isinstance(margin, str):
        amount = next((value for name, value in margin.items() if fold(name) == fold(term.name)), 0.0)
    else:
        amount = margin
    return float(amount[:-1]) / 100 * width if isinstance(amount, str) else np.full_like(width, amount)
