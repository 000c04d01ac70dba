"""Lays out a batch of rows so that one call into BLAS serves all of its groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Index

TILE_LENGTHS = np.unique(np.geomspace(1, 1024, 32).astype(np.intp))
# Handling a tile's terms² products costs about as much as summing this many rows.
TILE_COST = 64


@dataclass(frozen=True)
class Tiles:
    """Rows dealt into tiles of one length. A tile has rows of one set only, such as a group or a cell.

    A column is an array of (tiles, length). A set's last tile is padded with copies of its last row.
    """

    length: int
    owner: Index  # (tiles): the number of its set
    places: Index  # (rows): where each lies in a flattened column
    padding: Index  # The other places, each with the place that it copies.
    copied: Index
    sets: Index  # The numbers that occur, each with its count of rows and its first tile.
    counts: Index
    first: Index

    @classmethod
    def by(cls, number: pl.Series) -> Self:
        numbers = number.to_numpy()
        counts = np.bincount(numbers)
        counts = counts[sets := np.flatnonzero(counts)]
        costs = -(-counts // TILE_LENGTHS[:, None]).sum(axis=1) * (TILE_LENGTHS + TILE_COST)
        length = int(TILE_LENGTHS[costs.argmin()])
        n_tiles = -(-counts // length)
        first, spare = n_tiles.cumsum() - n_tiles, n_tiles * length - counts

        # NumPy sorts the narrowest integers in linear time.
        order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(order.size) + np.repeat(spare.cumsum() - spare, counts)
        padding = np.arange(spare.sum()) + np.repeat(counts.cumsum(), spare)
        copied = np.repeat(first * length + counts - 1, spare)
        return cls(length, np.repeat(sets, n_tiles), places, padding, copied, sets, counts, first)

    @property
    def shape(self) -> tuple[int, int]:
        return self.owner.size, self.length

    def deal(self, values: pl.Series, into: Floats | None = None) -> Floats:
        """A column from values in the order of the rows, with NaN for NULL."""
        column = np.empty(self.shape) if into is None else into
        flat = column.ravel()
        flat[self.places] = values.to_numpy()
        flat[self.padding] = flat[self.copied]
        return column

    def bordered(self, k: int) -> Floats:
        """(1 + k, tiles, length): a column of ones, and room for k more."""
        columns = np.empty((1 + k, *self.shape))
        columns[0] = 1
        return columns

    def weights(self, batch: pl.DataFrame) -> Floats:
        """The column w, or 1 if there is none, and 0 for padding."""
        weights = self.deal(batch["w"]) if "w" in batch else np.ones(self.shape)
        weights.ravel()[self.padding] = 0
        return weights

    def collect(self, column: Floats) -> Floats:
        """A column in the order of the rows."""
        return column.ravel().take(self.places)

    def of_sets(self, values: Floats) -> Floats:
        """An array whose last axis is the set, shaped to meet a column."""
        return values[..., self.owner, None]

    def ranges(self, column: Floats) -> list[Floats]:
        """Each set's least value, and its greatest."""
        return [extreme.reduceat(column.ravel(), self.first * self.length) for extreme in (np.fmin, np.fmax)]
