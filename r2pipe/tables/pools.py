"""The pools: one row per pool and term."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import t_quantile
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.records import by_group_and_term


def pools(fitted: Fitted) -> pl.DataFrame | None:
    """`gid` is the first fitted group of each pool."""
    if not isinstance(fitted, PooledFit):
        return None
    first = np.unique(fitted.pool_slopes.pool, return_index=True)[1]
    slopes = fitted.pool_slopes.take(first)
    half_width = t_quantile(slopes.df, fitted.design.spec.level) * slopes.std_error
    table = by_group_and_term(
        pl.DataFrame({"term": [term.name for term in fitted.design.predictors]}),
        {
            "n_groups": slopes.n_groups,
            "estimate": slopes.estimate,
            "std_error": slopes.std_error,
            "conf_low": slopes.estimate - half_width,
            "conf_high": slopes.estimate + half_width,
            "spread": slopes.spread,
        },
    )
    return table.with_columns(gid=first[table["gid"].to_numpy()])
