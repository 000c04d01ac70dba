"""Per-group arrays. The group is always the last axis, so each step runs over all groups at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


@dataclass(frozen=True)
class PerGroup:
    """A record whose fields are all such arrays."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts], axis=-1) for f in fields(cls)))

    def take(self, groups: Index) -> Self:
        return replace(self, **{f.name: getattr(self, f.name).take(groups, axis=-1) for f in fields(self)})

    def updated(self, groups: Index, values: Self) -> Self:
        """A copy in which these groups have other values."""
        arrays = {field.name: getattr(self, field.name).copy() for field in fields(self)}
        for name, array in arrays.items():
            array[..., groups] = getattr(values, name)
        return replace(self, **arrays)


def placed(values: Floats, groups: Index, size: int) -> Floats:
    """The values of some groups among `size`, with NaN for the others."""
    everything = np.full((*values.shape[:-1], size), np.nan)
    everything[..., groups] = values
    return everything


def identity(k: int, groups: int) -> Floats:
    return np.repeat(np.eye(k)[:, :, None], groups, axis=2)


def diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices).T


def outer(left: Floats, right: Floats) -> Floats:
    return left[:, None] * right[None]


def times(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("ijg,jg->ig", matrices, vectors)
    return products


def t_quantile(df: Floats, level: float) -> Floats:
    """The two-sided critical value. It is slow to compute and few values of `df` differ."""
    distinct, position = np.unique(df, return_inverse=True)
    quantiles: Floats = special.stdtrit(distinct, 0.5 + level / 2)
    return quantiles[position]


def t_tails(t_value: Floats, df: Floats) -> Floats:
    tails: Floats = 2 * special.stdtr(df, -np.abs(t_value))
    return tails


def f_tail(f_value: Floats, df_model: Floats, df_resid: Floats) -> Floats:
    tail: Floats = special.fdtrc(df_model, df_resid, f_value)
    return tail


def sum_by(position: Index, values: Floats | Mask, size: int) -> Floats:
    """Adds up the last axis by `position`, which gives each entry's place among `size`."""
    rows = values.reshape(math.prod(values.shape[:-1]), position.size)
    sums = np.array([np.bincount(position, row, size) for row in rows], dtype=np.float64)
    return sums.reshape(*values.shape[:-1], size)


def median_by(position: Index, values: Floats, size: int) -> Floats:
    """Like `sum_by` for a vector, skipping NaN. Of two middle values it takes the lower."""
    counts = np.bincount(position, minlength=size)
    known = np.bincount(position[~np.isnan(values)], minlength=size)
    ordered = np.append(values[np.lexsort((values, position))], np.nan)
    return ordered[np.where(known > 0, counts.cumsum() - counts + (known - 1) // 2, -1)]
