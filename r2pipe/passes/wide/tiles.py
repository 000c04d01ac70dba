"""Lays out a batch of rows so that one call into BLAS serves all of its groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from r2pipe.estimate.arrays import Floats, Index

TILE_LENGTHS = np.unique(np.geomspace(1, 1024, 32).astype(np.intp))
# Handling a tile's terms² products costs about as much as summing this many rows.
TILE_COST = 32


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

    def deal(self, columns: Sequence[ArrayLike]) -> Floats:
        """(columns, tiles, length), from columns in the order of the rows. A number stands for a whole column."""
        dealt = np.empty((len(columns), self.owner.size * self.length))
        for target, column in zip(dealt, columns, strict=True):
            if np.ndim(column):
                target[self.places] = column
                target[self.padding] = target[self.copied]
            else:
                target[:] = column
        return dealt.reshape(len(columns), self.owner.size, self.length)

    def weights(self, batch: pl.DataFrame) -> Floats:
        """The column w, or 1 if there is none, and 0 for padding."""
        self.clear_padding(weights := self.deal([batch["w"].to_numpy() if "w" in batch else 1]))
        return weights.reshape(self.owner.size, self.length)

    def clear_padding(self, columns: Floats) -> None:
        columns[:, *np.divmod(self.padding, self.length)] = 0

    def collect(self, column: Floats) -> Floats:
        """A column in the order of the rows."""
        return column.ravel().take(self.places)

    def of_sets(self, values: Floats) -> Floats:
        """An array whose last axis is the set, shaped to meet a column."""
        return values[..., self.owner, None]

    def reduced(self, extreme: np.ufunc, columns: Floats) -> Floats:
        """(columns, sets): the least or the greatest values."""
        flat = columns.reshape(len(columns), self.owner.size * self.length)
        found: Floats = extreme.reduceat(flat, self.first * self.length, axis=1)
        return found
