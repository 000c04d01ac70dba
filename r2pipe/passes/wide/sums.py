"""Sums of products, for each group or cell."""

from collections import deque
from threading import Lock

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.moments import Moments
from r2pipe.passes.wide.batches import Batches
from r2pipe.passes.wide.tiles import Tiles


class ProductSums:
    """For each of `size` sets, the sums of some columns times some others. Any thread may add to them."""

    def __init__(self, size: int, n_left: int, n_right: int) -> None:
        self.n, self._sums, self._lock = np.zeros(size), np.zeros((size, n_left, n_right)), Lock()

    def add(self, tiles: Tiles, left: Floats, right: Floats) -> None:
        """One side must be 0 for padding."""
        products, n_tiles = left.transpose(1, 0, 2) @ right.transpose(1, 2, 0), tiles.owner.size
        of_sets = csr_array(
            (np.ones(n_tiles), np.arange(n_tiles), np.r_[tiles.first, n_tiles]), (tiles.sets.size, n_tiles)
        )
        sums = of_sets @ products.reshape(n_tiles, len(left) * len(right))
        with self._lock:
            self.n[tiles.sets] += tiles.counts
            self._sums[tiles.sets] += sums.reshape(-1, len(left), len(right))

    @property
    def sums(self) -> Floats:
        """(left, right, sets)"""
        return self._sums.transpose(1, 2, 0)


class MomentSums(ProductSums):
    def __init__(self, size: int, k: int) -> None:
        super().__init__(size, 1 + k, 1 + k)

    def add_weighted(self, tiles: Tiles, bordered: Floats, weights: Floats | None) -> None:
        """`bordered` is a column of ones and then the k variables. It is overwritten."""
        if weights is None:
            for column in bordered:
                column.ravel()[tiles.padding] = 0
        else:
            bordered *= np.sqrt(weights)
        self.add(tiles, bordered, bordered)  # BLAS takes only half of a symmetric product.

    def moments(self) -> Moments:
        return Moments(self.n, self.sums[0, 0].copy(), self.sums[0, 1:].copy(), self.sums[1:, 1:].copy())


def cell_moments(rows: Batches, k: int, groups: int, cells: int) -> Moments:
    """The rows of the `moments_or_rows` macro as moments, one group's cells after another's."""
    sums = MomentSums(groups * cells, k)

    def add(batch: pl.DataFrame) -> None:
        tiles = Tiles.by(batch["gid"].cast(pl.Int64) * cells + batch["cell"])
        columns = tiles.bordered(k)
        for j in range(k):
            tiles.deal(batch[f"s{j}"], columns[1 + j])
        sums.add_weighted(tiles, columns, tiles.weights(batch))

    deque(rows.map(add), maxlen=0)
    return sums.moments()


def first_sums(
    rows: Batches, measured: list[str], shift: Floats, groups: int
) -> tuple[Moments, Floats, Floats]:
    """Each group's moments around `shift`, and the minimum and maximum of each measured column."""
    sums = MomentSums(groups, k := len(shift))

    def add(batch: pl.DataFrame) -> tuple[Index, Floats]:
        tiles = Tiles.by(batch["gid"])
        deviations, ranges = tiles.bordered(k), np.empty((2, len(measured), tiles.sets.size))
        for j, column in enumerate(rows.columns(batch, tiles, measured)):
            ranges[:, j] = tiles.ranges(column)
            if j < k:
                np.subtract(column, shift[j], out=deviations[1 + j])
        sums.add_weighted(tiles, deviations, tiles.weights(batch) if "w" in batch else None)
        return tiles.sets, ranges

    low, high = np.full((2, len(measured), groups), np.nan)
    for some, (lowest, highest) in rows.map(add):
        low[:, some], high[:, some] = np.fmin(low[:, some], lowest), np.fmax(high[:, some], highest)
    return sums.moments(), low, high
