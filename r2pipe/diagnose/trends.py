"""The checks in time order: terms that cannot be told from a trend, and errors that carry over."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose import added
from r2pipe.diagnose.rule import CLEAR, ITS_TERM, Measures, Rule, added_terms_test, value
from r2pipe.diagnose.wording import either, number
from r2pipe.estimate.arrays import Floats, diagonal, identity, times
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.serial import Serial, term_scales

# Sums of squares below this share of the whole are round-off.
ROUND_OFF = 1e-9
# Below this share of a term's variance, its averages by time say little about it.
MIN_SHARE_BETWEEN_TIMES = 0.25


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
_KEPT = col("with_time_estimate") / col("estimate")

LOST_WITH_TIME = Rule(
    code="shared_trend",
    scope="term",
    value=pl.when(_KEPT > 0).then("with_time_p_value").when(_KEPT <= 0).then(1.0),
    threshold=CLEAR,
    # Time must take something from the term: a p-value of 0.04 that becomes 0.06 by chance is no finding.
    also=_SEEMS_RELATED
    & pl.when(col("p_value") < CLEAR).then((_KEPT < 0.8) | (col("trend") ** 2 > 0.5)).otherwise(_KEPT < 0.5),
    p_value=added_terms_test(col("trend") ** 2, 1, col("n_times") - 2) / 2,
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} cannot be told from a trend. It {} with time, and with time as a term its coefficient goes from {} "
        "to {}{}.",
        "term",
        either(col("trend") > 0, "rises", "falls"),
        number(col("estimate")),
        number(col("with_time_estimate")),
        either(col("with_time_p_value") > CLEAR, ", which is not clear"),
    ),
)

# Curved trends and random walks survive a straight line in time, but not a fit of changes.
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

_CORRELATION = 1 - col("durbin_watson") / 2
_SIGNIFICANT = _CORRELATION.abs() * col("n_times").sqrt() > 2.6
_IN_BLOCKS = col("se_kind") == "time_blocks"
# Errors of correlation ρ take (1 + ρ) / (1 - ρ) times to become independent. Past two blocks, they are not.
_TOO_LONG = ~_IN_BLOCKS | (2 * col("n_times") / (col("se_df") + 1) < (1 + _CORRELATION) / (1 - _CORRELATION))

AUTOCORRELATED = Rule(
    code="autocorrelated",
    value=_CORRELATION,
    threshold=0.3,
    also=_SIGNIFICANT,
    warning=_TOO_LONG,
    # The interval of a term that does not itself carry over is unharmed.
    undermines=_TOO_LONG & ~(col("persistence") < 0.1).fill_null(False),
    evidence=pl.format(
        "Each residual resembles the one before (correlation {}). {}",
        number(value),
        pl.when(~_IN_BLOCKS)
        .then(pl.lit("These standard errors take the times to be independent, so they may be too small."))
        .otherwise(
            either(
                _TOO_LONG,
                "That lasts longer than the standard errors allow for, so they may be too small.",
                "The standard errors allow for it.",
            )
        ),
    ),
)

ALTERNATING = Rule(
    code="autocorrelated",
    value=_CORRELATION,
    side="below",
    # The changes of a series with independent errors have a correlation of -0.5 by construction.
    threshold=pl.when("in_changes").then(-0.7).otherwise(-0.5),
    also=_SIGNIFICANT,
    evidence=pl.format(
        "Each residual tends to reverse the one before (correlation {}), as when an amount is booked in the "
        "wrong period, or a high period borrows from the next.",
        number(value),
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

RULES = (LOST_WITH_TIME, LOST_IN_CHANGES, AUTOCORRELATED, ALTERNATING, SEVERAL_TIMES)
