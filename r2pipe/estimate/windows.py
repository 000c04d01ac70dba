"""Rolling fits from the moments of periods. A window adds up its periods, so overlap costs no pass over rows.

Moments are only ever added, each around its own mean. Differences of running totals would lose the early
windows of a series that grows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, diagonal, f_tail, times
from r2pipe.estimate.centering import Centered
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.linear import congruent
from r2pipe.estimate.moments import Extent, Moments


@dataclass(frozen=True)
class Stretch(Moments):
    """The rows of consecutive periods. Its moments are around `center`."""

    center: Floats  # (k, stretches), as are the rest
    low: Floats
    high: Floats
    summed: Floats  # The squares that the engine summed, whose round-off the products carry.

    @classmethod
    def of(cls, periods: Centered, extent: Extent, position: Index, size: int) -> Self:
        """Single periods, each at its position. The other positions have no rows."""
        k = len(periods.center)
        zeros, unknown = np.zeros((k, size)), np.full((k, size), np.nan)
        empty = cls(**vars(Moments.zero(k, size)), center=zeros, low=unknown, high=unknown, summed=zeros)
        moments = periods.n, periods.weight, periods.sums, periods.products
        return empty.updated(
            position, cls(*moments, periods.center, extent.low, extent.high, periods.norms**2)
        )

    def around(self, center: Floats) -> Moments:
        return self.moved(self.center - center)

    def merged(self, other: Self) -> Self:
        share = np.nan_to_num(other.weight / (self.weight + other.weight))
        center = np.where(share < 1, self.center + share * (other.center - self.center), other.center)
        return replace(
            self,
            **vars(self.around(center) + other.around(center)),
            center=center,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            summed=self.summed + other.summed,
        )

    def norms(self) -> Floats:
        return np.sqrt(np.maximum(self.summed, diagonal(self.products)))

    def in_coordinates(self, fitted: Fitted) -> Moments:
        """The moments of the unit-length coordinates of a fit."""
        solution = fitted.solution
        around, basis = self.around(solution.center), fitted.scale[:, None] * solution.factor
        turned = Moments(self.n, self.weight, times(basis, around.sums), congruent(basis, around.products))
        return turned.moved(-fitted.scale * solution.remainder)


def spans(periods: Stretch, groups: int, first: Index, length: Index) -> Stretch:
    """For each group and span, the `length` periods from `first`. Each group has as many, the last of them empty.

    A span is put together from runs of 1, 2, 4… periods, so its cost grows with the logarithm of its length.
    """
    count = periods.n.size // groups

    def at(stretches: Stretch, period: Index) -> Stretch:
        return stretches.take((np.arange(groups)[:, None] * count + np.minimum(period, count - 1)).ravel())

    runs, size = periods, 1
    total = at(runs, np.where(length & 1, first, count))
    while 2 * size <= length.max():
        runs, size = runs.merged(at(runs, np.arange(count) + size)), 2 * size
        total = total.merged(at(runs, np.where(length & size, first + (length & (size - 1)), count)))
    return total


@dataclass(frozen=True)
class Drift:
    """How each slope, (terms, groups), differs between windows that do not overlap."""

    drift_p_value: Floats
    drift_low: Floats
    drift_high: Floats


def drift(estimate: Floats, std_error: Floats, df: Floats) -> Drift:
    """An F test of their spread against their errors. The windows are the last axis."""
    known = std_error > 0
    count, variance = known.sum(axis=-1), np.where(known, std_error**2, 0.0)
    estimate = np.where(known, estimate, np.nan)
    deviations = estimate - (np.nansum(estimate, axis=-1) / count)[..., None]
    total = variance.sum(axis=-1)
    f_value = np.nansum(deviations**2, axis=-1) / (count - 1) / (total / count)
    # Unequal errors leave fewer degrees of freedom, as in Brown and Forsythe's test.
    shares = (variance / total[..., None]) ** 2
    p_value = f_tail(f_value, np.maximum(1 / shares.sum(axis=-1) - 1, 1), 1 / np.nansum(shares / df, axis=-1))
    return Drift(
        np.where(count > 1, p_value, np.nan), np.fmin.reduce(estimate, -1), np.fmax.reduce(estimate, -1)
    )
