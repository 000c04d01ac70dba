"""The two steps that cost terms² a row, by NumPy and BLAS, a batch of rows at a time.

SQL needs an expression for each pair of variables, and DuckDB must plan them all and carry a group's whole
factor through a join. BLAS takes all pairs for a group in one call.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa

from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.moments import Basis, Moments

# At most 32 MB, however wide the model is.
BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class Sorted:
    """A batch's rows in the order of a small whole number, such as their group's."""

    order: Index
    numbers: Index  # Those that occur, each with the rows from its start to the next.
    starts: Index

    @classmethod
    def by(cls, number: pl.Series) -> Self:
        values = number.to_numpy()
        # NumPy sorts the narrowest integers in linear time.
        order = np.argsort(values.astype(np.min_scalar_type(values.max(initial=0))), kind="stable")
        counts = np.bincount(values)
        return cls(order, present := np.flatnonzero(counts), np.r_[0, counts[present].cumsum()])

    def gather(self, columns: pl.DataFrame) -> Floats:
        """(columns, rows), with NaN for NULL."""
        values = np.empty((columns.width, columns.height))
        for target, column in zip(values, columns, strict=True):
            column.to_numpy().take(self.order, out=target, mode="clip")
        return values

    def __iter__(self) -> Iterator[tuple[int, slice]]:
        starts = self.starts.tolist()
        return zip(self.numbers.tolist(), map(slice, starts, starts[1:]), strict=True)


class MomentSums:
    """Adds up the moments of `size` sets of rows."""

    def __init__(self, k: int, size: int) -> None:
        self._n, self._bordered = np.zeros(size), np.zeros((size, 1 + k, 1 + k))

    def add(self, rows: Sorted, values: Floats, *, weighted: bool) -> None:
        """`values` has the weights and then each variable, in the order of `rows`. It is overwritten."""
        if weighted:
            values[0] **= 0.5
            values[1:] *= values[0]
        self._n[rows.numbers] += np.diff(rows.starts)
        for number, own in rows:
            self._bordered[number] += values[:, own] @ values[:, own].T

    def moments(self) -> Moments:
        bordered = self._bordered.transpose(1, 2, 0)
        return Moments(self._n, bordered[0, 0].copy(), bordered[0, 1:].copy(), bordered[1:, 1:].copy())


def summed(batches: Iterable[pl.DataFrame], k: int, groups: int, cells: int) -> Moments:
    """The rows of the `moments_or_rows` macro as moments, one group's cells after another's."""
    sums = MomentSums(k, groups * cells)
    for batch in batches:
        rows = Sorted.by(batch["gid"].cast(pl.Int64) * cells + batch["cell"])
        sums.add(rows, rows.gather(batch[:, 2:]), weighted=True)
    return sums.moments()


def first_sums(
    batches: Iterable[pl.DataFrame], measured: list[str], shift: Floats, groups: int
) -> tuple[Moments, Floats, Floats]:
    """Each group's moments around `shift`, and the minimum and maximum of each measured column."""
    sums, k = MomentSums(len(shift), groups), len(shift)
    low, high = np.full((2, len(measured), groups), np.nan)
    for batch in batches:
        rows, weighted = Sorted.by(batch["gid"]), "w" in batch.columns
        values = rows.gather(batch.select("w" if weighted else pl.lit(1.0), *measured))
        for bounds, extreme in ((low, np.fmin), (high, np.fmax)):
            bounds[:, rows.numbers] = extreme(
                bounds[:, rows.numbers], extreme.reduceat(values[1:], rows.starts[:-1], axis=1)
            )
        values[1 : 1 + k] -= shift[:, None]
        sums.add(rows, values[: 1 + k], weighted=weighted)
    return sums.moments(), low, high


class Coordinates:
    """An Arrow stream of the rows with their coordinates u. It can be read once."""

    def __init__(self, batches: Iterable[pl.DataFrame], basis: Basis) -> None:
        self._basis, self._factors = basis, np.ascontiguousarray(basis.factor.transpose(2, 0, 1))
        converted = map(self._with_coordinates, batches)
        first = next(converted)
        self._schema, self._unread = first.schema, [chain([first], converted)]
        # DuckDB would report this as its own error, with nothing but its text.
        self.error: BaseException | None = None

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        batches = self._watched(self._unread.pop())
        return pa.RecordBatchReader.from_batches(self._schema, batches).__arrow_c_stream__()

    def _watched(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            yield from batches
        except Exception as error:
            self.error = error
            raise

    def _with_coordinates(self, batch: pl.DataFrame) -> pa.RecordBatch:
        rows, basis = Sorted.by(batch["gid"]), self._basis
        within_levels, k = "d0" in batch.columns, len(basis.center)
        names = [f"{'d' if within_levels else 'z'}{j}" for j in range(k)]
        values = rows.gather(batch[names])
        u = np.empty_like(values)
        with np.errstate(all="ignore"):  # This runs in one of DuckDB's threads.
            for group, own in rows:
                deviations = (
                    values[:, own] if within_levels else values[:, own] - basis.center[:, group, None]
                )
                np.subtract(self._factors[group] @ deviations, basis.remainder[:, group, None], out=u[:, own])
        columns = {column.name: column.gather(rows.order).to_arrow() for column in batch.drop(names)}
        columns |= dict(zip([*names, *(f"u{j}" for j in range(k))], [*values, *u], strict=True))
        return pa.record_batch(columns)
