"""Moments by group and cell, each around the cell's own mean. A cell is an absorbed level, or a period."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Index, Mask
from r2pipe.estimate.centering import Centered, around_mean
from r2pipe.estimate.moments import Extent, Moments
from r2pipe.passes.records import floats, from_lists, read_moments
from r2pipe.passes.scanner import Query, Scanner
from r2pipe.passes.totals import extent_of


@dataclass(frozen=True)
class CellMoments(Query):
    template = "fit/cells"
    center: Floats
    cell: str


@dataclass(frozen=True)
class CellSums:
    """One entry for each cell that has rows, in the order of the groups and then of the cells."""

    gid: Index
    cell: pl.Series
    moments: Moments  # Around the group's center.
    extent: Extent
    first_time: Floats
    mean_time: Floats


def sum_cells(scanner: Scanner, center: Floats, cell: str) -> CellSums:
    """`cell` is SQL on the columns of `observations`, and `center` is (k, groups)."""
    found, k = scanner.run(CellMoments(center, cell)).sort("gid", "cell"), len(center)
    timed = scanner.design.time is not None
    return CellSums(
        gid=found["gid"].cast(pl.Int64).to_numpy(),
        cell=found["cell"],
        moments=read_moments(found, k),
        extent=extent_of(scanner.design, from_lists(found["low"], k), from_lists(found["high"], k)),
        first_time=floats(found["first_time"]) if timed else np.full(found.height, np.nan),
        mean_time=floats(found["mean_time"]) if timed else np.full(found.height, np.nan),
    )


def center_cells(scanner: Scanner, center: Floats, cell: str, sums: CellSums, wanted: Mask) -> Centered:
    """Only `wanted` cells are read again if they lie far from their group's center."""
    # An equality in WHERE is one more key of the join to the groups.
    cells = scanner.take(sums.gid).also_where(f"{cell} = own_cell", own_cell=sums.cell)
    return around_mean(sums.moments, center[:, sums.gid], sums.extent, wanted, cells.moments)
