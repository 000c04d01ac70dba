"""What a rule is made of. To add a finding, add a Rule, an entry in catalog.py and a row in docs/findings.md.

A warning needs a material effect as well as significance, so that large groups are not flagged for trifles.
A measure is NULL where its check could not run, and a rule does not fire on NULL. It is skipped altogether if
its value reads a measure that this fit did not take.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl
from polars import col
from scipy import special

from r2pipe.estimate.arrays import Floats, f_tail, t_tails

# By name. An array is (groups), or (terms, groups) for the leading terms, without the intercept.
Measures = dict[str, Floats]

# Strict, since a sound group faces several tests and a table has thousands of groups.
SIGNIFICANCE = 0.005
# A coefficient is clear when its q-value is below this.
CLEAR = 0.05

value = col("value")
# For `undermines`: the coefficient of the term that the finding names.
ITS_TERM = col("named")
UNPOOLED = col("se_kind") != "pooled"
# The slope is mostly its pool's, and the group's own rows do not show it.
BORROWED = (col("own_share").fill_null(1) < 0.5) & (col("own_p_value").fill_null(1) > CLEAR)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Fires for each group, or each group's term, whose `value` passes `threshold` and meets the rest.

    The expressions read the measures, the summary and, for a term, its coefficient.
    """

    code: str
    value: pl.Expr
    threshold: pl.Expr | float
    evidence: pl.Expr
    side: Literal["above", "below"] = "above"
    scope: Literal["group", "term"] = "group"
    # It is tested first, so it can spare the other rows a slow `value`.
    also: pl.Expr | bool = True
    # Slow to compute, so it is asked only of the rows that meet everything else.
    p_value: pl.Expr | float = 0.0
    # It is silent in a group that has one of these warnings, which explain the same thing better.
    unless: tuple[str, ...] = ()
    warning: pl.Expr | bool = True
    # Which of the group's coefficients it makes suspect.
    undermines: pl.Expr | bool = False


def _elementwise(function: Callable[..., Floats], *arguments: pl.Expr) -> pl.Expr:
    return pl.map_batches(
        arguments,
        lambda columns: pl.Series(function(*(column.to_numpy() for column in columns)), nan_to_null=True),
        return_dtype=pl.Float64,
    )


def f_test(f_value: pl.Expr, df_model: pl.Expr, df_resid: pl.Expr) -> pl.Expr:
    return _elementwise(f_tail, f_value, df_model, df_resid)


def t_test(t_value: pl.Expr, df: pl.Expr) -> pl.Expr:
    return _elementwise(t_tails, t_value, df)


def added_terms_test(share: pl.Expr, n_added: pl.Expr | int, df_left: pl.Expr) -> pl.Expr:
    """The p-value of added terms that explain this share of what was unexplained."""
    added = pl.lit(0.0) + n_added
    return f_test(df_left / added * share / (1 - share).clip(0), added, df_left)


def binomial_test(count: pl.Expr, trials: pl.Expr, chance: float) -> pl.Expr:
    """The probability of this count or more."""
    return _elementwise(special.betainc, count, trials - count + 1, pl.lit(chance))
