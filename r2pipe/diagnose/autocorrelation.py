"""Errors that carry over from one time to the next. The measures are those of trends.py."""

import polars as pl
from polars import col

from r2pipe.diagnose.rule import CLEAR, ITS_TERM, Rule, t_test, value
from r2pipe.diagnose.wording import either, number

# Pooled errors have no blocks of their own, so they count as having the longest.
FEWEST_BLOCKS = 5

_CORRELATION = 1 - col("durbin_watson") / 2
_SIGNIFICANT = _CORRELATION.abs() * col("n_times").sqrt() > 2.6
_IN_BLOCKS = col("se_method") == "time_blocks"
# Errors of correlation ρ take (1 + ρ) / (1 - ρ) times to become independent. Past two blocks, they are not.
_BLOCK = col("n_times") / col("n_clusters").fill_null(FEWEST_BLOCKS)
_TOO_LONG = ~_IN_BLOCKS | ((1 + _CORRELATION) / (1 - _CORRELATION) > 2 * _BLOCK)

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

# A few blocks can agree by chance, and then the jackknife is too narrow. AR(1) errors give a second opinion.
_SHARED = (_CORRELATION * col("persistence")).clip(0)
_SERIAL_ERROR = col("classical_error") * ((1 + _SHARED) / (1 - _SHARED)).sqrt()

CLEAR_BY_CHANCE = Rule(
    code="autocorrelated",
    scope="term",
    value=t_test(col("estimate") / _SERIAL_ERROR, col("df_resid")),
    threshold=col("doubtful"),
    also=(col("se_kind") == "time_blocks")
    & (col("q_value") < CLEAR)
    & (_CORRELATION > 0.3)
    & _SIGNIFICANT
    & ~_TOO_LONG,
    undermines=ITS_TERM,
    evidence=pl.format(
        "The standard error of {} is {}, but residuals with a correlation of {} would give it about {}, and then "
        "it is not clear.",
        "term",
        number(col("std_error")),
        number(_CORRELATION),
        number(_SERIAL_ERROR),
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

RULES = (AUTOCORRELATED, CLEAR_BY_CHANCE, ALTERNATING)
