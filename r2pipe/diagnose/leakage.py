"""Terms that give the outcome away."""

import polars as pl
from polars import col

from r2pipe.diagnose.rule import Measures, Rule, value
from r2pipe.diagnose.wording import number
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    unexplained = fitted.ss_res / (fitted.ss_model + fitted.ss_res)
    if not fitted.design.spec.intercept:
        # Measured from zero, any outcome that is far from zero would seem explained. 12 makes it a variance.
        outcome_range = (evidence.totals.high - evidence.totals.low)[fitted.n_terms]
        unexplained = fitted.ss_res / fitted.solution.weight / (outcome_range**2 / 12)
    return {"unexplained": unexplained * (fitted.df_resid + fitted.rank) / fitted.df_resid}


LEAKAGE = Rule(
    code="leakage",
    scope="term",
    value=col("reads_outcome"),
    threshold=0,
    # The other terms are fitted to what this one leaves.
    undermines=True,
    evidence=pl.format(
        "{} is computed from {} in the same row, so the two are related by arithmetic, and it is not known "
        "until the outcome is.",
        "term",
        "outcome_columns",
    ),
)

TOO_GOOD = Rule(
    code="too_good",
    value=col("unexplained"),
    side="below",
    threshold=0.001,
    # Few rows fall on a line by chance, and a smooth series may well follow time.
    also=(col("df_resid") >= 5) & ~col("only_time"),
    unless=("leakage", "repeated_code", "two_clumps", "influential_point", "shared_trend"),
    undermines=True,
    evidence=pl.format(
        "The terms leave {}. Outside a calibration, that is the mark of an identity, such as a total and its "
        "parts.",
        pl.when(value > 0)
        .then(pl.format("only {}% of the outcome's variance unexplained", number(100 * value, 2)))
        .otherwise(pl.lit("nothing of the outcome unexplained")),
    ),
)

RULES = (LEAKAGE, TOO_GOOD)
