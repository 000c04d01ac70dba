"""What a group owes to its pool."""

import polars as pl
from polars import col

from r2pipe.diagnose.rule import BORROWED, Rule, value
from r2pipe.diagnose.wording import count, number, percent
from r2pipe.estimate.pooling import MIN_GROUPS

SMALL_POOL = Rule(
    code="small_pool",
    value=col("pool_size"),
    side="below",
    threshold=MIN_GROUPS,
    evidence=pl.format(
        f"It takes {MIN_GROUPS} groups in which a term varies to learn how their slopes differ, and this "
        "pool has {}. So the group is fitted on its own.",
        count(value),
    ),
)

BORROWED_SLOPE = Rule(
    code="borrowed_slope",
    scope="term",
    value=col("own_share"),
    side="below",
    threshold=0.5,
    also=BORROWED,
    warning=False,
    evidence=pl.format(
        "The group's own rows count for {} in the slope of {}, and by themselves they give {}.",
        percent(value),
        "term",
        pl.when(col("own_estimate").is_null())
        .then(pl.lit("no estimate"))
        .otherwise(number(col("own_estimate")) + ", which is not clear"),
    ),
)

RULES = (SMALL_POOL, BORROWED_SLOPE)
