"""Gaps in a variable's values: a repeated code far from the rest, and two distant clumps."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose import added
from r2pipe.diagnose.rule import ITS_TERM, Measures, Rule, added_terms_test, value
from r2pipe.diagnose.wording import count, datum, number, percent, shown_values
from r2pipe.estimate.arrays import Floats, Index, placed
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import numeric_variables
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import SideSums, next_values, one_side

# A code lies this far from the other values, in units of their range. Among few rows, gaps come by chance.
MIN_GAP, CHANCE_GAP_ROWS = 0.5, 20
# Codes are whole numbers, as -200 is, or else very far out, as 999.9 is.
MIN_FRACTIONAL_GAP = 3
# Clumps hold at most this share of a term's variance within them, and less among few rows.
MAX_WITHIN, WITHIN_PER_ROW = 0.1, 0.004
MIN_CLUMP_R2 = 0.3


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    return {**_codes(fitted, evidence), **_clumps(fitted, evidence)}


def _scattered(values: Floats, at: tuple[Index, ...], shape: tuple[int, ...]) -> Floats:
    placed = np.full(shape, np.nan)
    placed[at] = values
    return placed


def _flag(fitted: Fitted, side: SideSums) -> added.Addition:
    """Adds a term that marks the side."""
    return added.add_columns(fitted, side.sums[None], side.sums[None, :1])


def _codes(fitted: Fitted, evidence: Evidence) -> Measures:
    """Arrays here have a row for each numeric term, and a last one for the outcome."""
    design, sums = fitted.design, evidence.residuals
    variables = [*design.numeric, design.outcome]
    positions = np.array(numeric_variables(design))
    low, high = evidence.totals.low[positions], evidence.totals.high[positions]

    # Two rows at the ends are one at each.
    piled = (sums.n_at_ends > 2) & (sums.n_at_ends < fitted.solution.n) & (fitted.ss_res > 0)
    if not (groups := np.flatnonzero(piled.any(axis=0))).size:
        return {}
    found = next_values(evidence.scanner.take(groups), fitted.take(groups), evidence.totals.take(groups))
    next_low, next_high = placed(found, groups, fitted.size)

    at_top = high - next_high > next_low - low
    code, nearest = np.where(at_top, high, low), np.where(at_top, next_high, next_low)
    farthest = np.where(at_top, low, high)
    gap, shown = np.abs(code - nearest) / np.abs(nearest - farthest), shown_values(variables, code)
    whole = np.isclose(shown, np.round(shown), rtol=1e-12, atol=0)
    # Between the ends there must be several values, or the variable is a flag or a grade.
    piled &= next_low < next_high
    # A term's 0 or 1 means none or all of it, however far that is from the other values.
    piled[:-1] &= ~np.isin(shown[:-1], (0, 1))
    at = rows, groups = np.nonzero(piled & (gap > np.where(whole, MIN_GAP, MIN_FRACTIONAL_GAP)))
    if not groups.size:
        return {}

    some, cut = fitted.take(groups), (code[at] + nearest[at]) / 2
    side = one_side(evidence.scanner.take(groups), some, positions[rows], cut, code[at] - cut)
    repeated = (side.n > 1) & (gap[at] > CHANCE_GAP_ROWS / (some.solution.n - side.n))
    measured = {
        "code_gap": _scattered(np.where(repeated, gap[at], np.nan), at, low.shape),
        "code_rows": _scattered(side.n, at, low.shape),
        "code_share": _scattered(_flag(some, side).gains[0] ** 2, at, low.shape),
        "code_value": shown,
        "code_nearest": shown_values(variables, nearest),
    }
    of_outcome = {f"outcome_{name}": values[-1] for name, values in measured.items()}
    return {name: values[:-1] for name, values in measured.items()} | of_outcome


def _clumps(fitted: Fitted, evidence: Evidence) -> Measures:
    sums, n_numeric = evidence.residuals, len(fitted.design.numeric)
    low, high = evidence.totals.low[:n_numeric], evidence.totals.high[:n_numeric]
    # Two values alone have a kurtosis of 1 + skewness². The excess tells the fitted value's spread around them.
    skewness, kurtosis = sums.powers[2:4] / fitted.solution.weight
    clumped = (kurtosis - 1 - skewness**2) / (4 + skewness**2) < 2 * MAX_WITHIN * _few_rows(fitted)
    tight = (
        (fitted.ss_model > MIN_CLUMP_R2 * (fitted.ss_model + fitted.ss_res))
        & (fitted.ss_res > 0)
        & (fitted.df_resid > 1)
    )
    # A term with most of its rows at its two ends is a flag, and is meant to compare two sets of rows.
    spread_out = sums.n_at_ends[:-1] <= fitted.solution.n / 2
    at = terms, groups = np.nonzero(clumped & tight & spread_out)
    if not groups.size:
        return {}

    some, middle = fitted.take(groups), (low[at] + high[at]) / 2
    side = one_side(evidence.scanner.take(groups), some, terms, middle, high[at] - middle)
    weight, side_weight = some.solution.weight, side.sums[0]
    between = side.inside**2 / side_weight + (side.total - side.inside) ** 2 / (weight - side_weight)
    within = (side.square - between) / (side.square - side.total**2 / weight)
    apart = (within < MAX_WITHIN * _few_rows(some)) & (np.minimum(side.n, some.solution.n - side.n) > 1)

    slope_within, t_within = (each[terms, np.arange(terms.size)] for each in _flag(some, side).slopes())
    return {
        "clump_between": _scattered(np.where(apart, 1 - within, np.nan), at, low.shape),
        "clump_ratio": _scattered(slope_within / fitted.coefficients[1:][at], at, low.shape),
        "clump_t": _scattered(t_within, at, low.shape),
        "clump_below": shown_values(fitted.design.numeric, _scattered(side.outside_edge, at, low.shape)),
        "clump_above": shown_values(fitted.design.numeric, _scattered(side.inside_edge, at, low.shape)),
    }


def _few_rows(fitted: Fitted) -> Floats:
    return np.minimum(fitted.solution.n * WITHIN_PER_ROW / MAX_WITHIN, 1)


def _code_rule(prefix: str, name: str) -> Rule:
    return Rule(
        code="repeated_code",
        scope="group" if prefix else "term",
        value=col(f"{prefix}code_gap"),
        threshold=MIN_GAP,
        p_value=added_terms_test(col(f"{prefix}code_share"), 1, col("df_resid") - 1),
        undermines=True if prefix else ITS_TERM,
        evidence=pl.format(
            "{} rows have {} = {}, where the nearest other value is {}, and they do not follow the relation "
            "in the other rows.",
            count(col(f"{prefix}code_rows")),
            name,
            datum(col(f"{prefix}code_value")),
            number(col(f"{prefix}code_nearest")),
        ),
    )


TWO_CLUMPS = Rule(
    code="two_clumps",
    scope="term",
    value=col("clump_between"),
    threshold=1 - MAX_WITHIN,
    also=(col("classical_t").abs() > 2) & ((col("clump_t").abs() < 2) | (col("clump_ratio") < 0.5)),
    unless=("repeated_code",),
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} has no values between {} and {}, and that gap holds {} of its variance. Within the two clumps its "
        "slope is unclear or under half as large, so it cannot be told from any other difference between them.",
        "shown_name",
        number(col("clump_below")),
        number(col("clump_above")),
        percent(value),
    ),
)

RULES = (_code_rule("outcome_", "outcome"), _code_rule("", "shown_name"), TWO_CLUMPS)
