"""Between the engine's frames, which have a row for each group, and records of per-group arrays."""

from collections.abc import Mapping
from dataclasses import fields
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Index, identity
from r2pipe.estimate.moments import Basis, Moments

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Pairs = list[tuple[int, int]]


def read(record: type[Record], found: pl.DataFrame) -> Record:
    """Each field from the column of its name. NULL is NaN, and so is a column that the query left out."""

    def array(name: str) -> Floats:
        column = found.get_column(name, default=nulls(found.height))
        if column.null_count() == found.height:
            return np.full(found.height, np.nan)
        return from_lists(column, len(column.drop_nulls()[0])) if column.dtype.is_nested() else floats(column)

    return record(**{field.name: array(field.name) for field in fields(record)})


def floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy(writable=True)


def from_lists(lists: pl.Series, length: int) -> Floats:
    """A column of lists as (length, groups), with NaN for NULL."""
    values = lists.cast(pl.Array(pl.Float64, length)).to_numpy()
    return np.ascontiguousarray(values.reshape(-1, length).T)


def to_lists(array: Floats) -> pl.Series:
    """(length, groups) as a column of lists."""
    return pl.Series(array.T.ravel()).reshape((array.shape[1], array.shape[0])).arr.to_list()


def defined(values: Any) -> pl.Series:
    """An array as a column, with NULL for NaN and infinity."""
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def nulls(length: int, dtype: Any = pl.Float64) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, length)


def spread_over(frame: pl.DataFrame, positions: Index, height: int) -> pl.DataFrame:
    """A taller frame with these rows at these positions, and NULLs elsewhere."""
    source = nulls(height, pl.UInt32)
    return frame.select(pl.all().gather(source.scatter(positions, np.arange(frame.height, dtype=np.uint32))))


def factor_lists(factor: Floats) -> pl.Series:
    """What lies below the diagonal, row by row."""
    return to_lists(factor[np.tril_indices(len(factor), -1)])


def basis_columns(basis: Basis) -> dict[str, pl.Series]:
    """A basis as the lists that are stored for scoring."""
    return {
        "center": to_lists(basis.center),
        "factor": factor_lists(basis.factor),
        "remainder": to_lists(basis.remainder),
    }


def read_basis(table: pl.DataFrame, k: int) -> Basis:
    factor = identity(k, table.height)
    factor[np.tril_indices(k, -1)] = from_lists(table["factor"], k * (k - 1) // 2)
    return Basis(from_lists(table["center"], k), factor, from_lists(table["remainder"], k))


def all_pairs(k: int) -> Pairs:
    return list(combinations_with_replacement(range(k), 2))


def read_moments(found: pl.DataFrame, k: int, pairs: Pairs | None = None) -> Moments:
    """The columns of the `moments` macro in sql/fit/_sums.sql. Products that were not summed are 0."""
    pairs = pairs or all_pairs(k)
    sums = from_lists(found["sums"], k + len(pairs))
    products = np.zeros((k, k, found.height))
    rows, columns = zip(*pairs, strict=True)
    products[rows, columns] = products[columns, rows] = sums[k:]
    return Moments(np.nan_to_num(floats(found["n"])), floats(found["weight"]), sums[:k].copy(), products)


def by_group_and_term(terms: pl.DataFrame, arrays: Mapping[str, Any]) -> pl.DataFrame:
    """Arrays of (terms, groups) as a row for each group and row of `terms`, with `gid` for the group."""
    groups = next(iter(arrays.values())).shape[1]
    columns = {name: array.T.ravel() for name, array in arrays.items()}
    return terms[np.tile(np.arange(terms.height), groups)].with_columns(
        gid=np.repeat(np.arange(groups), terms.height),
        **{name: defined(values) if values.dtype.kind == "f" else values for name, values in columns.items()},
    )
