"""Pools the groups' own fits, and refits a model on a part of its rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Index, Mask, placed
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import WithTime
from r2pipe.estimate.pooling import pooled
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.errors import own_errors
from r2pipe.passes.least_squares import solve_again
from r2pipe.passes.scanner import Scanner


def pool_groups(scanner: Scanner, own: Fitted, member: Mask) -> PooledFit:
    """Only a `member` takes part. It needs a row, but no fit of its own."""
    fitted = np.flatnonzero(member & (own.df_resid > 0) & (own.rank > 0))
    found = own_errors(scanner.take(fitted), own.take(fitted))
    progress.announce("Pooling the groups")
    result = pooled(own, found.covariance.placed(fitted, own.size), _pool_numbers(scanner), member)
    if found.with_time is None:
        return result
    return replace(
        result,
        with_time=WithTime(*(placed(each, fitted, own.size) for each in vars(found.with_time).values())),
    )


def refit(scanner: Scanner, fitted: Fitted) -> tuple[Index, Scanner, Fitted]:
    """The same model on the part of the rows that `scanner` reads, for the groups in which it can be fitted."""
    scanner, refitted = solve_again(scanner, fitted)
    fits = (solved := refitted.solution.converged & (refitted.solution.n > 0)) & (refitted.df_resid > 0)
    if isinstance(fitted, PooledFit):
        refitted = pool_groups(scanner, refitted, solved)
        fits |= refitted.pooling.pooled
    groups = np.flatnonzero(fits)
    return groups, scanner.take(groups), refitted.take(groups)


def _pool_numbers(scanner: Scanner) -> Index:
    """The pools are numbered in the order of their keys."""
    if not (keys := scanner.keys[:, scanner.design.pool_keys or []]).width:
        return np.zeros(scanner.keys.height, dtype=np.intp)
    numbers = keys.unique().sort(keys.columns, nulls_last=True).with_row_index("pool")
    numbered = keys.join(numbers, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")
    return numbered["pool"].cast(pl.Int64).to_numpy()
