"""The coefficients: one row per fitted group and term."""

import polars as pl

from r2pipe.estimate.coefficients import Estimates
from r2pipe.passes.records import by_group_and_term
from r2pipe.terms.design import Design

INTERCEPT = "(intercept)"


def coefficients(design: Design, estimates: Estimates) -> pl.DataFrame:
    """It has `gid` for the group, and the flags that the findings read."""
    terms = pl.DataFrame(
        {
            "term": [INTERCEPT, *(term.name for term in design.predictors)],
            "numeric": [False, *(term.form != "dummy" for term in design.predictors)],
        }
    )
    kept = slice(0 if design.spec.intercept else 1, None)
    return by_group_and_term(
        terms[kept], {name: values[kept] for name, values in vars(estimates).items()}
    ).with_columns(own_estimate=pl.lit(None, pl.Float64), own_share=pl.lit(None, pl.Float64))
