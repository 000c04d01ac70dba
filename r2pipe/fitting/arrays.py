"""Per-group arrays. The group is always the last axis, so each step runs over all groups at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

# Fewer are done before a thread has started.
VALUES_PER_THREAD = 10_000


@dataclass
class PerGroup:
    """A dataclass whose fields are all such arrays."""

    def take(self, groups: Index) -> Self:
        return replace(self, **{f.name: getattr(self, f.name).take(groups, axis=-1) for f in fields(self)})

    def put(self, groups: Index, values: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., groups] = getattr(values, field.name)


def from_lists(lists: pl.Series, length: int) -> Floats:
    """A column of lists as (length, groups), with NaN for NULL."""
    values = lists.cast(pl.Array(pl.Float64, length)).to_numpy()
    return np.ascontiguousarray(values.reshape(-1, length).T)


def to_lists(array: Floats) -> pl.Series:
    """(length, groups) as a column of lists."""
    return pl.Series(array.T.ravel()).reshape((array.shape[1], array.shape[0])).arr.to_list()


def identity(k: int, groups: int) -> Floats:
    return np.repeat(np.eye(k)[:, :, None], groups, axis=2)


def defined(values: Any) -> pl.Series:
    """An array as a column, with NULL for NaN and infinity."""
    finite = np.isfinite(values)
    if finite.all():
        return pl.Series(values)
    return (
        pl.Series(np.where(finite, values, np.nan), nan_to_null=True) if finite.any() else nulls(finite.size)
    )


def nulls(length: int, dtype: Any = pl.Float64) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, length)


def t_quantile(df: Floats, level: float) -> Floats:
    """The two-sided critical value. It is slow to compute and few values of `df` differ."""
    distinct, position = np.unique(df, return_inverse=True)
    quantiles: Floats = special.stdtrit(distinct, 0.5 + level / 2)
    return quantiles[position]


def t_tails(t_value: Floats, df: Floats) -> Floats:
    return 2 * _threaded(special.stdtr, df, -np.abs(t_value))


def f_tail(f_value: Any, df_model: Any, df_resid: Any) -> Floats:
    return _threaded(special.fdtrc, df_model, df_resid, f_value)


def _threaded(function: Callable[..., Floats], *arguments: Any) -> Floats:
    """An elementwise function. With many groups, p-values take longer than all the rest of the arithmetic."""
    arrays = np.broadcast_arrays(*arguments)
    threads = min(pl.thread_pool_size(), arrays[0].size // VALUES_PER_THREAD)
    if threads < 2:
        return function(*arguments)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(function, *(np.array_split(array, threads, axis=-1) for array in arrays))
        return np.concatenate(list(parts), axis=-1)
