"""Whether a group has enough rows, and what became of those that were left out."""

import re

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rule import Measures, Rule, value
from r2pipe.diagnose.wording import count
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import dropped_zeros


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    design, n_dropped = fitted.design, evidence.totals.n_dropped
    n_zeros, groups = np.zeros(fitted.size), np.flatnonzero(n_dropped)
    if groups.size and design.spec.diagnostics and re.search(r"(?i)\b(ln|log\d*)\(", design.outcome.sql):
        n_zeros[groups] = dropped_zeros(evidence.scanner.take(groups), fitted.take(groups))
    return {"n_dropped": n_dropped, "n_zeros": n_zeros}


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
    evidence=pl.format(
        "{} rows for {} coefficients: R² is easily high by chance, and the other checks can see little.",
        count(col("n")),
        count(col("n") - col("df_resid")),
    ),
)

RULES = (ZEROS_DROPPED, ROWS_DROPPED, SMALL_SAMPLE)
