"""What the order in time shows: terms that cannot be told from a trend, and coefficients that drift."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose import added
from r2pipe.diagnose.rule import CLEAR, ITS_TERM, Measures, Rule, added_terms_test, t_test, value
from r2pipe.diagnose.wording import either, number
from r2pipe.estimate.arrays import Floats, Index, diagonal, identity, placed, times
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import curve_in_time
from r2pipe.passes.serial import Serial, term_scales

# Sums of squares below this share of the whole are round-off.
ROUND_OFF = 1e-9
# Below this share of a term's variance, its averages by time say little about it.
MIN_SHARE_BETWEEN_TIMES = 0.25
# The share of a term's variance that makes it mostly a trend.
STRONG_TREND = 0.5


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    if not (serial := evidence.serial):
        return {"durbin_watson": np.full(fitted.size, np.nan)}
    sums, n = serial.sums, serial.sums.n
    # Averaged by time, the residuals can be round-off although the rows' are not.
    noisy = sums.residual_square > ROUND_OFF / fitted.solution.n
    measures = {
        "n_times": n,
        "durbin_watson": np.where(noisy, sums.step_square / sums.residual_square, np.nan),
    }
    if not (fitted.design.numeric and (n > 3).any()):
        return measures

    variation = added.remainder(sums.term_squares, sums.term_sums**2 / n)
    # The times are ranked 0 to n - 1 from the latest, which gives them this mean and sum of squares.
    trend = (sums.term_sums * (n - 1) / 2 - sums.term_ranks) / np.sqrt(variation * n * (n**2 - 1) / 12)
    persistence = 1 - diagonal(serial.steps.products)[:-1] / variation / 2
    between_times = (n == fitted.solution.n) | (variation / n > MIN_SHARE_BETWEEN_TIMES)
    return measures | {
        "trend": np.where(n > 3, trend, np.nan),
        "persistence": np.where(between_times, persistence, np.nan),
        "max_persistence": np.nan_to_num(persistence).max(axis=0),
        **_slopes_in_changes(fitted, serial),
        **_slopes_beside_a_curve(
            fitted, evidence, np.flatnonzero((trend**2 > STRONG_TREND).any(axis=0) & (n > 7))
        ),
    }


def _slopes_beside_a_curve(fitted: Fitted, evidence: Evidence, groups: Index) -> Measures:
    """Each slope and its classical t value once a cubic in time is in the model."""
    if not groups.size or fitted.design.only_time:
        return {}
    some, totals, time = fitted.take(groups), evidence.totals.take(groups), fitted.n_terms + 1
    sums = curve_in_time(evidence.scanner.take(groups), some, totals.low[time], totals.high[time])
    slopes, t_values = added.add_powers(some, sums).slopes()
    return {
        "curved_estimate": placed(slopes, groups, fitted.size),
        "curved_t": placed(t_values, groups, fitted.size),
    }


def _slopes_in_changes(fitted: Fitted, serial: Serial) -> Measures:
    """Each slope when changes are fitted on changes, over its slope in levels, and the error of that ratio."""
    design, n_numeric = fitted.design, len(fitted.design.numeric)
    # The outcome's own lag keeps its slope, as a category does: its change shares an error with the outcome's.
    free = np.array([[not set(term.columns) & set(design.outcome.columns)] for term in design.numeric])
    products = np.nan_to_num(serial.steps.centered(), posinf=0, neginf=0)
    covariation = products[:-1, -1] * free
    # The ridge gives a term whose changes are constant, or follow from the others', a vast error.
    ridge = ROUND_OFF * (1 + np.nan_to_num(diagonal(serial.steps.products)[:-1], posinf=0))
    gram = products[:-1, :-1] * (free * free.T)[:, :, None] + identity(n_numeric, fitted.size) * ridge
    inverse = np.linalg.inv(gram.T).T
    # The outcome's change is the fitted value's plus the residual's, so this is what the slopes gain.
    gain = times(inverse, covariation)
    df = serial.sums.n - 2 - n_numeric
    variance = np.maximum(products[-1, -1] - (gain * covariation).sum(axis=0), 0) / np.where(
        df > 0, df, np.nan
    )
    slope: Floats = (fitted.coefficients[1:] / term_scales(fitted))[:n_numeric] * fitted.scale[-1]
    return {
        "step_slope": 1 + gain / slope,
        "step_slope_error": np.sqrt(variance * diagonal(inverse)) / np.abs(slope),
    }


# A slope that only classical errors call significant is unclear already, but it still makes the R².
_SEEMS_RELATED = ~col("of_time") & ((col("p_value") < CLEAR) | (col("classical_t").abs() > 2))
# Time is added to the group's own fit, so it is with that one that a pooled group compares.
_ESTIMATE, _P_VALUE = (pl.coalesce(f"own_{name}", name) for name in ("estimate", "p_value"))
_KEPT = col("with_time_estimate") / _ESTIMATE
_TRENDS = added_terms_test(col("trend") ** 2, 1, col("n_times") - 2) / 2

LOST_WITH_TIME = Rule(
    code="shared_trend",
    scope="term",
    value=pl.when(_KEPT > 0).then("with_time_p_value").when(_KEPT <= 0).then(1.0),
    threshold=CLEAR,
    # Time must take something from the term: a p-value of 0.04 that becomes 0.06 by chance is no finding.
    also=_SEEMS_RELATED
    & pl.when(_P_VALUE < CLEAR)
    .then((_KEPT < 0.8) | (col("trend") ** 2 > STRONG_TREND))
    .otherwise(_KEPT < 0.5),
    p_value=_TRENDS,
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} cannot be told from a trend. It {} with time, and with time as a term its coefficient goes from {} "
        "to {}{}.",
        "term",
        either(col("trend") > 0, "rises", "falls"),
        number(_ESTIMATE),
        number(col("with_time_estimate")),
        either(col("with_time_p_value") > CLEAR, ", which is not clear"),
    ),
)

# Growth that speeds up survives a straight line in time.
LOST_WITH_A_CURVE = Rule(
    code="shared_trend",
    scope="term",
    value=t_test((col("curved_t") * _ESTIMATE.sign()).clip(0), col("df_resid") - 3),
    threshold=CLEAR,
    also=_SEEMS_RELATED & (col("trend") ** 2 > STRONG_TREND) & (col("curved_estimate") / _ESTIMATE < 0.7),
    p_value=_TRENDS,
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} cannot be told from a trend. With a curve in time among the terms, its coefficient goes from {} to {}.",
        "term",
        number(_ESTIMATE),
        number(col("curved_estimate")),
    ),
)

# Random walks survive both, but not a fit of changes.
LOST_IN_CHANGES = Rule(
    code="shared_trend",
    scope="term",
    value=col("step_slope"),
    side="below",
    threshold=0.5,
    also=_SEEMS_RELATED & (col("persistence") > 0.5) & (1 - col("step_slope") > 3 * col("step_slope_error")),
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} cannot be told from a trend. Its coefficient is {}, but {} for changes from one time to the next. "
        "A shared trend does that, and so does a real relation that comes with a delay or a noisy term.",
        "term",
        number(col("estimate")),
        number(col("estimate") * value),
    ),
)

DRIFT = Rule(
    code="drift",
    scope="term",
    value=(col("drift_high") - col("drift_low")) / col("estimate").abs(),
    threshold=0.25,
    p_value=col("drift_p_value"),
    undermines=ITS_TERM,
    evidence=pl.format(
        "The coefficient of {} is {} over all rows, but runs from {} to {} in windows that do not overlap, which "
        "is more than their errors explain.",
        "term",
        number(col("estimate")),
        number(col("drift_low")),
        number(col("drift_high")),
    ),
)

SEVERAL_TIMES = Rule(
    code="several_times",
    value=col("n_time_candidates"),
    threshold=1,
    evidence=pl.format(
        "Any of {} could order the rows. Without a time, trends are not checked, and the standard errors do "
        "not allow for errors that carry over.",
        "time_candidates",
    ),
)

RULES = (LOST_WITH_TIME, LOST_WITH_A_CURVE, LOST_IN_CHANGES, DRIFT, SEVERAL_TIMES)
