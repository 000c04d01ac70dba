"""The findings. To add one, add a Rule here and a row to docs/findings.md.

A warning needs a material effect as well as significance, so that large groups are not flagged for
trifles. A measure is NULL where its check could not run, and a rule does not fire on NULL.
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from polars import col

from r2pipe.estimate.arrays import f_tail

# Strict, since a sound group faces several tests and a table has thousands of groups.
SIGNIFICANCE = 0.005


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Fires for each group, or each group's term, whose `value` passes `threshold` and meets the rest."""

    code: str
    value: pl.Expr
    threshold: float
    message: pl.Expr
    side: Literal["above", "below"] = "above"
    scope: Literal["group", "term"] = "group"
    also: pl.Expr | None = None
    # Slow to compute, so it is asked only of the rows that meet everything else.
    p_value: pl.Expr | None = None
    warning: pl.Expr | bool = True


def _number(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.Float64).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")


def _count(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.Int64)


def _percent(share: pl.Expr) -> pl.Expr:
    return pl.format("{}%", _count((100 * share).round()))


def _f_test(f_value: pl.Expr, df_model: pl.Expr, df_resid: pl.Expr) -> pl.Expr:
    return pl.map_batches(
        [f_value, df_model, df_resid],
        lambda columns: pl.Series(f_tail(*(column.to_numpy() for column in columns))),
        return_dtype=pl.Float64,
    )


def _one_term_test(share: pl.Expr, df: pl.Expr) -> pl.Expr:
    """The p-value of one added term that explains this share of what was left."""
    return _f_test(df * share / (1 - share).clip(0), pl.lit(1.0), df)


value = col("value")

SHARED_TREND = Rule(
    code="shared_trend",
    value=col("step_slope"),
    side="below",
    threshold=0.5,
    also=(col("f_p_value") < 0.05) & (1 - col("step_slope") > 3 * col("step_slope_error")),
    message=pl.format(
        "R² is {}, but from one time to the next the outcome moves {} times as much as the fitted value, "
        "where a real relation gives 1. The series may only share a trend. Fit changes instead of "
        "levels, remove inflation or growth, or add time as a term.",
        _number(col("r2")),
        _number(value),
    ),
)

AUTOCORRELATED = Rule(
    code="autocorrelated",
    value=1 - col("durbin_watson") / 2,
    threshold=0.3,
    also=(1 - col("durbin_watson") / 2) * col("n_times").sqrt() > 2.6,
    message=pl.format(
        "Each residual resembles the one before (correlation {}), so the standard errors and intervals "
        "are too small. Look for a missing trend, season or lag, or fit changes instead of levels.",
        _number(value),
    ),
)

OVERFIT = Rule(
    code="overfit",
    value=col("r2") - col("loo_r2"),
    threshold=0.2,
    # Without the row count, this would punish sound models of low R².
    also=(col("rank") >= 2) & (col("n") < 8 * col("rank")),
    message=pl.format(
        "R² is {}, but {} on rows that the fit has not seen: {} terms are too many for {} rows. "
        "Drop terms, or pool this group with others.",
        _number(col("r2")),
        _number(col("loo_r2")),
        _count(col("rank")),
        _count(col("n")),
    ),
)

WRONG_SHAPE = Rule(
    code="wrong_shape",
    value=col("curve_share"),
    threshold=0.1,
    p_value=_one_term_test(value, col("df_resid") - 1),
    message=pl.format(
        "The residuals bend: a curve accounts for {} of what the model misses, so it errs one way in the "
        "middle and the other way at the ends. Try a logarithm or a squared term.",
        _percent(value),
    ),
)

INFLUENTIAL_POINT = Rule(
    code="influential_point",
    value=col("max_cooks_d"),
    threshold=1,
    also=col("n_isolated") == 0,
    message=pl.format(
        "One row moves the fit by itself (Cook's distance {}). Check that it is right, and see whether "
        "the conclusion holds without it.",
        _number(value),
    ),
)

ISOLATED_ROW = Rule(
    code="influential_point",
    value=col("max_leverage"),
    threshold=0.99999999,
    also=col("n_isolated") > 0,
    message=pl.lit(
        "A coefficient rests on a single row (leverage 1), such as a lone extreme value or a category's "
        "only row. Nothing can check it, so there is no leave-one-out error or HC3 standard error. "
        "Get more rows like it, or leave it out."
    ),
)

UNEVEN_SPREAD = Rule(
    code="uneven_spread",
    value=col("spread_share"),
    threshold=0.05,
    p_value=_one_term_test(value, col("n") - 2),
    warning=~col("robust"),
    message=pl.format(
        "The size of the errors changes with the fitted value, which accounts for {} of the variation in "
        "their squares. Prediction intervals are too wide at one end and too narrow at the other. {}",
        _percent(value),
        pl.when("robust")
        .then(pl.lit("The standard errors allow for it; for the intervals, try weights or a logarithm."))
        .otherwise(pl.lit('Use se="hc3", weights, or the logarithm of the outcome.')),
    ),
)

POOR_HOLDOUT = Rule(
    code="poor_holdout",
    value=col("holdout_excess"),
    threshold=1.5,
    p_value=_f_test(value**2, col("holdout_n"), col("training_df")),
    message=pl.format(
        "On {} held-out rows the errors are {} times what the other rows led one to expect, and the "
        "intervals cover {} of them. The relation may have changed: fit recent rows, or add what changed.",
        col("holdout_n"),
        _number(value),
        _percent(col("holdout_coverage")),
    ),
)

SMALL_SAMPLE = Rule(
    code="small_sample",
    value=col("df_resid"),
    side="below",
    threshold=5,
    message=pl.format(
        "{} rows for {} coefficients: R² is high by chance this easily, and the other checks can see "
        "little. Pool this group with others, or set min_rows.",
        _count(col("n")),
        _count(col("n_coefficients")),
    ),
)

ROWS_DROPPED = Rule(
    code="rows_dropped",
    value=col("n_dropped") / (col("n") + col("n_dropped")),
    threshold=0,
    warning=value > 0.1,
    message=pl.format(
        "{} of {} rows were left out for a NULL, NaN or infinite value, such as ln(0), or a weight of "
        "zero. If they differ from the rest, the fit does not describe them.",
        col("n_dropped"),
        _count(col("n") + col("n_dropped")),
    ),
)

MISSING_REFERENCE = Rule(
    code="missing_reference",
    value=col("n_unanchored"),
    threshold=0,
    message=pl.lit(
        "The group has no row of a categorical column's reference level, so that column's estimates and "
        "the intercept are NULL. Predictions still work. Name a reference level that every group has."
    ),
)

ALIASED_TERM = Rule(
    code="aliased_term",
    scope="term",
    value=col("aliased"),
    threshold=0,
    also=~col("unanchored"),
    # Most groups lack some level of a category, and lose nothing by it.
    warning=col("numeric"),
    message=pl.format(
        "{} is constant in this group, or a combination of earlier terms, so it has no estimate and they "
        "carry its share. A new row that differs in it is refused. Drop it, or pool groups in which it "
        "varies.",
        "term",
    ),
)

COLLINEAR = Rule(
    code="collinear",
    scope="term",
    value=col("vif"),
    threshold=10,
    # A high VIF does no harm to a coefficient that is clear all the same, as a polynomial's often are.
    also=col("numeric") & (col("p_value") > 0.05),
    message=pl.format(
        "{} moves with the other terms (VIF {}), which makes its interval {} times as wide, and it spans "
        "zero. Predictions are unharmed. To read the coefficient, drop or combine the overlapping terms.",
        "term",
        _number(value),
        _number(value.sqrt()),
    ),
)

LOW_R2_CLEAR_EFFECT = Rule(
    code="low_r2_clear_effect",
    scope="term",
    value=col("r2"),
    side="below",
    threshold=0.2,
    # At 4 standard errors, a 95% interval is within half the estimate either way.
    also=(col("term") != "(intercept)") & (col("t_value").abs() >= 4),
    warning=False,
    message=pl.format(
        "R² is only {}, yet the coefficient of {} is precise: {}, between {} and {}. Single rows are hard "
        "to predict, but the average relation is clear. Keep the model.",
        _number(value),
        "term",
        _number(col("estimate")),
        _number(col("conf_low")),
        _number(col("conf_high")),
    ),
)

# In the order that a group's findings are listed: those that undermine the whole fit come first.
RULES = (
    SHARED_TREND,
    POOR_HOLDOUT,
    OVERFIT,
    WRONG_SHAPE,
    INFLUENTIAL_POINT,
    ISOLATED_ROW,
    AUTOCORRELATED,
    UNEVEN_SPREAD,
    SMALL_SAMPLE,
    COLLINEAR,
    ALIASED_TERM,
    MISSING_REFERENCE,
    ROWS_DROPPED,
    LOW_R2_CLEAR_EFFECT,
)
