"""Whether a group has enough rows, and what became of those that were left out."""

import re

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rule import CLEAR, ITS_TERM, UNPOOLED, Measures, Rule, t_test, value
from r2pipe.diagnose.wording import count
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import dropped_zeros


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    design, n_dropped = fitted.design, evidence.totals.n_dropped
    n_zeros, groups = np.zeros(fitted.size), np.flatnonzero(n_dropped)
    if groups.size and re.search(r"(?i)\b(ln|log\d*)\(", design.outcome.sql):
        n_zeros[groups] = dropped_zeros(evidence.scanner.take(groups), fitted.take(groups))
    return {"n_zeros": n_zeros, "rarer_rows": _rarer_rows(fitted, evidence)}


def _rarer_rows(fitted: Fitted, evidence: Evidence) -> Floats:
    """For each term that has two values, the rows with the rarer one. With weights it is their equivalent."""
    solution, n_numeric = fitted.solution, len(fitted.design.numeric)
    two_valued = np.ones((fitted.n_terms, fitted.size), dtype=bool)
    two_valued[:n_numeric] = evidence.residuals.n_at_ends[:-1] == solution.n
    step = (evidence.totals.high - evidence.totals.low)[: fitted.n_terms]
    # A share p of the rows gives such a term a variance of p · (1 - p) · step².
    share = 0.5 - np.sqrt(np.maximum(0.25 - solution.spread[:-1] / solution.weight / step**2, 0))
    return np.where(two_valued & fitted.design.spec.intercept, np.round(share * solution.n), np.nan)


_ALL_ROWS = col("n") + col("n_dropped")

ZEROS_DROPPED = Rule(
    code="zeros_dropped",
    value=col("n_zeros") / _ALL_ROWS,
    threshold=0.02,
    undermines=True,
    evidence=pl.format(
        "{} of {} rows were left out because {} is 0, which has no logarithm. Losing the lowest outcomes "
        "biases the slopes, as a rule toward zero.",
        count(col("n_zeros")),
        count(_ALL_ROWS),
        "outcome_columns",
    ),
)

ROWS_DROPPED = Rule(
    code="rows_dropped",
    value=col("n_dropped") / _ALL_ROWS,
    threshold=0,
    warning=value > 0.1,
    evidence=pl.format(
        "{} of {} rows were left out for a NULL, NaN or infinite value, such as ln(0), or a weight of zero. "
        "If they differ from the rest, the fit does not describe them.",
        count(col("n_dropped")),
        count(_ALL_ROWS),
    ),
)

SMALL_SAMPLE = Rule(
    code="small_sample",
    value=col("df_resid"),
    side="below",
    threshold=5,
    also=UNPOOLED,
    evidence=pl.format(
        "{} rows for {} coefficients: R² is easily high by chance, and the other checks can see little.",
        count(col("n")),
        count(col("n") - col("df_resid")),
    ),
)

# HC3 takes its degrees of freedom from all the rows, but the error of a rare flag comes from its own few.
RARE_FLAG = Rule(
    code="small_sample",
    scope="term",
    value=t_test(col("t_value"), col("rarer_rows") - 1),
    threshold=col("doubtful"),
    also=col("se_kind").is_in(["hc1", "hc3"])
    & (col("q_value") < CLEAR)
    & col("rarer_rows").is_between(2, (col("n") / 5).clip(upper_bound=10)),
    undermines=ITS_TERM,
    evidence=pl.format(
        "The coefficient of {} comes from {} rows that differ from the rest. So few say little of their own "
        "noise, and allowing for that, it is not clear.",
        "term",
        count(col("rarer_rows")),
    ),
)

RULES = (ZEROS_DROPPED, ROWS_DROPPED, SMALL_SAMPLE, RARE_FLAG)
