"""Moves rows into their groups' bases, and streams them to a query."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import EngineError
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.moments import Basis
from r2pipe.passes.wide.batches import Batches
from r2pipe.passes.wide.tiles import Tiles

# The relation that sql/fit/_coordinates.sql reads.
STREAM = "r2pipe_stream"
_COMPUTED = re.compile(r"\b(?:[zrduv]\d+|squared_length)\b")


@dataclass(frozen=True)
class Moved:
    """A batch in tiles, with the columns of sql/fit/_leverages.sql."""

    batch: pl.DataFrame
    tiles: Tiles
    d: Floats
    u: Floats
    scale: Floats  # (k, groups)

    @cached_property
    def bordered(self) -> Floats:
        """A column of ones, and then v."""
        columns = self.tiles.bordered(len(self.u))
        np.multiply(self.u, self.tiles.of_sets(self.scale), out=columns[1:])
        return columns

    @property
    def v(self) -> Floats:
        return self.bordered[1:]

    @cached_property
    def squared_length(self) -> Floats:
        """Of v, without the residual."""
        length: Floats = np.einsum("jtr,jtr->tr", self.v[:-1], self.v[:-1])
        return length

    def column(self, name: str) -> pl.Series:
        values = self.squared_length if name == "squared_length" else getattr(self, name[0])[int(name[1:])]
        return pl.Series(name, self.tiles.collect(values))


# Works on each batch after its columns have been taken, and gives more of them.
Beside = Callable[[Moved], list[pl.Series]]


@contextmanager
def streaming(
    reader: DuckDBEngine, sql: str, rows: Batches, basis: Basis, scale: Floats, beside: Beside | None
) -> Iterator[None]:
    """Inside, `reader` can run `sql` once. Only the columns that it names are handed over."""
    named, (k, groups) = sorted(set(_COMPUTED.findall(sql))), basis.center.shape
    factors = np.empty((groups, k, 1 + k))  # They turn 1 and d into u.
    factors[..., 0], factors[..., 1:] = -basis.remainder.T, basis.factor.transpose(2, 0, 1)

    def move(batch: pl.DataFrame) -> pa.RecordBatch:
        # Only the engine can measure a row from its absorbed level.
        tiles, within_levels = Tiles.by(batch["gid"]), "d0" in batch
        d, names = tiles.bordered(k), (f"{'d' if within_levels else 'z'}{j}" for j in range(k))
        for j, column in enumerate(rows.columns(batch, tiles, names)):
            np.subtract(column, 0 if within_levels else tiles.of_sets(basis.center[j]), out=d[1 + j])
        u = np.empty_like(d[1:])
        np.matmul(factors[tiles.owner], d.transpose(1, 0, 2), out=u.transpose(1, 0, 2))

        moved, missing = Moved(batch, tiles, d[1:], u, scale), (name for name in named if name not in batch)
        added = [rows.dummy(batch, name) if name[0] in "zr" else moved.column(name) for name in missing]
        columns = [*batch, *added, *(beside(moved) if beside else [])]
        return pa.record_batch({column.name: column.to_arrow() for column in columns})

    with closing(rows.map(move)) as batches:
        reader.connection.register(STREAM, stream := _Stream(batches))
        try:
            yield
        except EngineError as error:
            raise stream.error or error from None


class _Stream:
    """Arrow batches that DuckDB may describe many times, and read once."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        first = next(batches)
        self._schema, self._unread = first.schema, [chain([first], batches)]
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
