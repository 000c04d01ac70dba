"""Coefficients that cannot be read as they stand, and those that can despite a low R²."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rule import BORROWED, CLEAR, ITS_TERM, Measures, Rule, value
from r2pipe.diagnose.wording import count, either, number, shown_values
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import MIN_CELLS
from r2pipe.passes.evidence import Evidence

# A term barely varies when its range is under this share of its size.
NARROW = 0.05
# A plain term's zero may mean nothing, as a year's does, so its range must also be this share of the usual one.
NARROW_AMONG_GROUPS = 0.2
# Few outcomes answer 1% more of anything with more than this many percent.
MAX_PLAUSIBLE_ELASTICITY = 5


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    standard_errors = fitted.sigma * np.linalg.norm(fitted.sensitivity[1:], axis=1)
    measures = {"classical_error": standard_errors, "classical_t": fitted.coefficients[1:] / standard_errors}
    return measures | _ranges(fitted, evidence) if fitted.design.numeric and fitted.size else measures


def _ranges(fitted: Fitted, evidence: Evidence) -> Measures:
    design, terms = fitted.design, list(fitted.design.numeric)
    low, high = evidence.totals.low, evidence.totals.high
    logged = np.array([[term.form == "log"] for term in design.variables])
    # Dividing by this turns a change into a share. A logarithm's change is one already.
    size = np.where(logged, 1, np.maximum(np.abs(low), np.abs(high))[: len(logged)])
    low, high, logged = low[: len(terms)], high[: len(terms)], logged[: len(terms)]
    comparable = logged | (high - low < NARROW_AMONG_GROUPS * np.median(high - low, axis=1, keepdims=True))
    return {
        "relative_range": np.where(comparable, (high - low) / size[: len(terms)], np.nan),
        "to_elasticity": size[: len(terms)] / size[-1],
        "term_low": shown_values(terms, low),
        "term_high": shown_values(terms, high),
    }


NARROW_RANGE = Rule(
    code="narrow_range",
    scope="term",
    value=col("relative_range"),
    side="below",
    threshold=NARROW,
    also=~col("of_time")
    & (col("own_share").fill_null(1) > 0.5)
    & (
        pl.max_horizontal(col("estimate").abs(), col("conf_low").abs(), col("conf_high").abs())
        * col("to_elasticity")
        > MAX_PLAUSIBLE_ELASTICITY
    ),
    undermines=ITS_TERM,
    evidence=pl.format(
        "{} runs only from {} to {}, so its coefficient of {} magnifies whatever else differs between those rows.",
        "shown_name",
        number(col("term_low"), 4),
        number(col("term_high"), 4),
        number(col("estimate")),
    ),
)

_UNIT = col("se_kind").replace_strict({"cluster": "cluster", "time_blocks": "block of times"}, default="row")

TOO_FEW_CLUSTERS = Rule(
    code="no_std_error",
    value=col("n_clusters"),
    side="below",
    threshold=MIN_CELLS,
    evidence=pl.format(
        "The errors come from leaving out one {} at a time. The group has {}, which is too few for a standard "
        "error or an interval.",
        _UNIT,
        count(value),
    ),
)

RESTS_ON_ONE_CLUSTER = Rule(
    code="no_std_error",
    scope="term",
    value=(col("estimate").is_not_null() & col("std_error").is_null()).cast(pl.Int8),
    threshold=0,
    # With diagnostics, influential_point tells of a coefficient that rests on one row.
    also=(col("n_clusters").fill_null(MIN_CELLS) >= MIN_CELLS)
    & (col("rests_on_row").fill_null(0) == 0)
    & (~col("is_intercept") | (col("n_resting").fill_null(0) == 0)),
    warning=col("numeric"),
    evidence=pl.format(
        "{} cannot be estimated without one {}, so nothing can check it, and it has no standard error.",
        "term",
        _UNIT,
    ),
)

COLLINEAR = Rule(
    code="collinear",
    scope="term",
    value=col("vif"),
    threshold=10,
    # A high VIF does no harm to a coefficient that is clear all the same, and x and its square are read together.
    also=col("numeric") & (col("p_value") > CLEAR) & ~col("shares_column"),
    evidence=pl.format(
        "{} moves with the other terms (VIF {}), which makes its interval about {} times as wide, and it is "
        "not clear. Predictions are unharmed.",
        "term",
        number(value),
        number(value.sqrt()),
    ),
)

ALIASED_TERM = Rule(
    code="aliased_term",
    scope="term",
    value=col("aliased").cast(pl.Int8),
    threshold=0,
    also=~col("unanchored"),
    # Most groups lack some level of a category, and lose nothing by it.
    warning=col("numeric"),
    evidence=pl.format(
        "{} is constant in this group{}, or a combination of earlier terms, so it has no estimate and they "
        "carry its share. A new row that differs in it is refused.",
        "term",
        either(col("absorbed").is_not_null(), " or within each absorbed level"),
    ),
)

MISSING_REFERENCE = Rule(
    code="missing_reference",
    value=col("n_unanchored"),
    threshold=0,
    evidence=pl.lit(
        "The group has no row of a categorical column's reference level, so that column's estimates and the "
        "intercept are NULL. Predictions still work."
    ),
)

LOW_R2_CLEAR_EFFECT = Rule(
    code="low_r2_clear_effect",
    scope="term",
    value=col("r2"),
    side="below",
    threshold=0.2,
    # At 4 standard errors, a 95% interval is within about half the estimate either way.
    also=~col("is_intercept")
    & (col("t_value").abs() >= 4)
    & (col("q_value") < CLEAR)
    & ~BORROWED
    & ~col("suspect").any().over("gid"),
    warning=False,
    evidence=pl.format(
        "R² is only {}, yet the coefficient of {} is precise: {}, between {} and {}. Single rows are hard to "
        "predict, but the average relation is clear.",
        number(value),
        "term",
        number(col("estimate")),
        number(col("conf_low")),
        number(col("conf_high")),
    ),
)

RULES = (
    NARROW_RANGE,
    TOO_FEW_CLUSTERS,
    RESTS_ON_ONE_CLUSTER,
    COLLINEAR,
    ALIASED_TERM,
    MISSING_REFERENCE,
    LOW_R2_CLEAR_EFFECT,
)
