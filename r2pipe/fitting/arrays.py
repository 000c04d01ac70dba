"""Per-group arrays. The group is always the last axis, so each step runs over all groups at once."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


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
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def t_quantile(df: Floats, level: float) -> Floats:
    """The two-sided critical value. It is slow to compute and few values of `df` differ."""
    distinct, position = np.unique(df, return_inverse=True)
    quantiles: Floats = special.stdtrit(distinct, 0.5 + level / 2)
    return quantiles[position]


def f_tail(f_value: Any, df_model: Any, df_resid: Any) -> Floats:
    tail: Callable[..., Floats] = special.fdtrc
    return tail(df_model, df_resid, f_value)
