"""What least squares needs to know of a set of rows. z is their k variables: the terms, then the outcome."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, PerGroup, identity, outer

EPSILON = sys.float_info.epsilon
# Rows are summed again when cancellation has cost more than 5 of a double's 16 digits.
MAX_CANCELLATION = 1e5
# Above this, even integers have been rounded.
EXACT_INTEGERS = 2.0**53


@dataclass(frozen=True)
class Moments(PerGroup):
    """Weighted sums. Those of disjoint sets of rows add up, if they were taken in the same basis."""

    n: Floats  # (groups)
    weight: Floats  # (groups)
    sums: Floats  # (k, groups)
    products: Floats  # (k, k, groups)

    @staticmethod
    def zero(k: int, groups: int) -> "Moments":
        return Moments(np.zeros(groups), np.zeros(groups), np.zeros((k, groups)), np.zeros((k, k, groups)))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(*map(np.subtract, vars(self).values(), vars(other).values()))

    @property
    def mean(self) -> Floats:
        return self.sums / self.weight

    def centered(self) -> Floats:
        """The products around the mean."""
        return self.products - outer(self.sums, self.mean)

    def moved(self, step: Floats) -> "Moments":
        """Those of the same rows with `step` added to each."""
        sums = self.sums + self.weight * step
        return Moments(self.n, self.weight, sums, self.products + outer(self.sums, step) + outer(step, sums))

    def without(self, variable: int) -> "Moments":
        products = np.delete(np.delete(self.products, variable, axis=0), variable, axis=1)
        return Moments(self.n, self.weight, np.delete(self.sums, variable, axis=0), products)

    def bordered(self, constant: Floats) -> Floats:
        """(1 + k, 1 + k, groups): the products, with a column that always holds `constant` put first."""
        products = np.empty((1 + len(self.sums), 1 + len(self.sums), self.n.size))
        products[0, 0] = constant**2 * self.weight
        products[0, 1:] = products[1:, 0] = constant * self.sums
        products[1:, 1:] = self.products
        return products


@dataclass(frozen=True)
class Basis(PerGroup):
    """Gives each row the coordinates u = factor · (z − center) − remainder."""

    center: Floats  # (k, groups)
    factor: Floats  # (k, k, groups), unit lower triangular
    remainder: Floats  # (k, groups): the part of the mean that `center` misses

    @classmethod
    def around(cls, center: Floats) -> Self:
        return cls(center, identity(*center.shape), np.zeros_like(center))


# Reads the rows of the given groups again, and returns the moments of their coordinates.
Rescan = Callable[[Index, Basis], Moments]


@dataclass(frozen=True)
class Extent(PerGroup):
    """Each variable's bounds and its relative round-off, shaped (k, groups)."""

    low: Floats
    high: Floats
    precision: Floats

    def noise(self) -> Floats:
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return size * np.where(size > EXACT_INTEGERS, np.maximum(self.precision, EPSILON), self.precision)

    def constant(self) -> Mask:
        return self.high - self.low <= 2 * self.noise()
