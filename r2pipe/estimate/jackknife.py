"""The jackknife: how far the coefficients move when one cell, a cluster or a block of times, is left out.

Everything is in the unit-length coordinates of the fit: the constant, the terms, and last the residual. There
the cross products of a whole group are the identity, and leaving out a cell subtracts that cell's own.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, PerGroup, diagonal, identity, outer, sum_by, t_tails, times
from r2pipe.estimate.covariance import Covariance, Shifts
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.linear import decorrelate
from r2pipe.estimate.moments import Moments

# With two, the interval would rest on one degree of freedom.
MIN_CELLS = 3
# Where less than this share of a coordinate's variation lies outside a cell, it rests on that cell.
SMALLEST_SHARE = 1e-8
# A thin group's refit can fly off where its pool's would not. So the shifts that are kept for pooling are at
# most this many times their first-order size.
MAX_AMPLIFICATION = 4
# Cells are solved in parts of this many matrix entries, which keeps them in the processor's cache.
PART_VALUES = 400_000


@dataclass(frozen=True)
class Cells:
    """Some cells' moments of the terms, perhaps the time, and the residual."""

    gid: Index
    label: Index  # Equal for the cells of different groups that are the same cluster, or the same block.
    moments: Moments


@dataclass(frozen=True)
class WithTime(PerGroup):
    """Each slope, (terms, groups), once time is a term too. NaN where time follows from the terms."""

    estimate: Floats
    p_value: Floats


def jackknife(fitted: Fitted, kind: str, batches: Iterable[Cells]) -> Covariance:
    return _leave_out(fitted, kind, _whole(fitted), batches)


def with_time(fitted: Fitted, cells: Cells, time_products: Floats) -> WithTime:
    """`time_products` is (terms + 2, groups): the sums of time times each term, itself and the residual."""
    time_sum = sum_by(cells.gid, cells.moments.sums[-2], fitted.size)
    whole = np.insert(np.insert(_whole(fitted), -1, 0, axis=0), -1, 0, axis=1)
    whole[-2] = whole[:, -2] = np.vstack([fitted.constant * time_sum, time_products])
    factor, _, singular = decorrelate(whole, SMALLEST_SHARE * diagonal(whole))

    slopes = np.insert(fitted.sensitivity[1:], 1 + fitted.n_terms, 0, axis=1)
    estimate = fitted.coefficients[1:] - np.sqrt(fitted.ss_res) * times(slopes, factor[-1, :-1])
    estimate[singular[-2] | fitted.solution.aliased[:-1]] = np.nan
    covariance = _leave_out(fitted, "time_blocks", whole, [cells])
    std_error = fitted.sigma * np.sqrt(covariance.variances(slopes))
    return WithTime(estimate, t_tails(np.where(std_error > 0, estimate / std_error, np.nan), covariance.df))


def _whole(fitted: Fitted) -> Floats:
    present = np.vstack([fitted.constant > 0, ~fitted.solution.aliased])
    return identity(len(present), fitted.size) * present


def _leave_out(fitted: Fitted, kind: str, whole: Floats, batches: Iterable[Cells]) -> Covariance:
    smallest, constant = SMALLEST_SHARE * diagonal(whole), fitted.constant
    factor, _, aliased = decorrelate(whole, smallest)
    squares, unidentified = np.zeros((2, len(whole) - 1, len(whole) - 1, fitted.size))
    n_cells, kept = np.zeros(fitted.size), []

    for cells in _parts(batches, PART_VALUES // len(whole) ** 2 + 1):
        gid = cells.gid
        own = cells.moments.bordered(constant[gid])
        refit, _, singular = decorrelate(whole.take(gid, axis=-1) - own, smallest.take(gid, axis=-1))
        shift = factor[-1, :-1].take(gid, axis=-1) - refit[-1, :-1]
        groups, position = np.unique(gid, return_inverse=True)
        squares[..., groups] += sum_by(position, outer(shift, shift), groups.size)
        n_cells[groups] += np.bincount(position)

        coordinate, cell = np.nonzero((singular & ~aliased[:, gid])[:-1])
        flat = refit[coordinate, :-1, cell].T
        unidentified[..., groups] += sum_by(
            position[cell], outer(flat, flat) / (flat**2).sum(axis=0), groups.size
        )
        if fitted.design.pool_keys is not None:
            score, length = (np.linalg.norm(each, axis=0) for each in (own[:-1, -1], shift))
            kept.append(Shifts(gid, cells.label, shift * np.fmin(MAX_AMPLIFICATION * score / length, 1)))

    size = np.where(n_cells >= MIN_CELLS, (n_cells - 1) / n_cells * fitted.df_resid, np.nan)
    df = np.where(n_cells >= MIN_CELLS, np.minimum(n_cells - 1, fitted.df_resid), np.nan)
    return Covariance(kind, size * squares, df, unidentified, n_cells, Shifts.joined(kept) if kept else None)


def _parts(batches: Iterable[Cells], size: int) -> Iterator[Cells]:
    for cells in batches:
        # In the order of the groups, a part touches few of them.
        order = np.argsort(cells.gid, kind="stable")
        for start in range(0, order.size, size):
            part = order[start : start + size]
            yield Cells(cells.gid[part], cells.label[part], cells.moments.take(part))
