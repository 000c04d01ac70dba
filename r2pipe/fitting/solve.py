"""Least squares from moments, for all groups at once, rescanning only the groups that lost digits.

With z the k variables (outcome last), each group's centered cross products are factored as L·D·Lᵀ.
`factor` is L⁻¹, so u = factor · (z − center) − remainder has uncorrelated entries with mean 0 and sums of
squares D, the `pivots`. The last entry of u is the residual, and the last pivot is SS_res.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from r2pipe.fitting.arrays import Floats, Index, Mask, PerGroup, identity

EPSILON = sys.float_info.epsilon
# What our own arithmetic may add to a value's round-off, relative to its distance from the center.
ARITHMETIC_NOISE = 32 * EPSILON
# Rescan when cancellation has cost more than 5 of a double's 16 digits.
MAX_CANCELLATION = 1e5
# The error of a sum grows with its length, but threads and blocks keep it below this share.
MAX_SUM_ERROR = 1e-7
# Below this, squares have underflowed. Above 2⁵³, even integers have been rounded.
SMALLEST_SQUARE = 1e-280
EXACT_INTEGERS = 2.0**53
# NIST's Filip, with a condition number near 1e15, takes 2 refinements.
MAX_RECENTERINGS = 3
MAX_REFINEMENTS = 6


@dataclass
class Moments(PerGroup):
    n: Floats  # (groups)
    weight: Floats  # (groups)
    sums: Floats  # (k, groups)
    products: Floats  # (k, k, groups)

    def centered(self) -> Floats:
        return self.products - self.sums[:, None] * (self.sums / self.weight)[None]


@dataclass
class Basis(PerGroup):
    center: Floats  # (k, groups)
    factor: Floats  # (k, k, groups), unit lower triangular
    remainder: Floats  # (k, groups): the part of the mean that `center` misses


@dataclass
class Solution(Basis):
    n: Floats  # (groups)
    weight: Floats  # (groups)
    min_weight: Floats  # (groups)
    noise: Floats  # (k, groups): the round-off of one value of each variable
    spread: Floats  # (k, groups): each variable's sum of squares
    pivots: Floats  # (k, groups), 0 where aliased
    aliased: Mask  # (k, groups): u is round-off; for the outcome, that is a perfect fit
    slack: Floats  # (k, groups): no fitted row's aliased u is farther from 0
    converged: Mask  # (groups)

    @property
    def rank(self) -> Floats:
        return np.asarray((~self.aliased[:-1]).sum(axis=0), dtype=np.float64)

    @property
    def scale(self) -> Floats:
        return np.where(self.aliased, 0.0, 1 / np.sqrt(self.pivots))


@dataclass
class Extent:
    """Each variable's bounds, shaped (k, groups), and its relative precision, shaped (k, 1)."""

    low: Floats
    high: Floats
    precision: Floats

    def noise(self) -> Floats:
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return size * np.where(size > EXACT_INTEGERS, np.maximum(self.precision, EPSILON), self.precision)

    def constant(self) -> Mask:
        return self.high - self.low <= 2 * self.noise()


# The moments of u for the given groups, under their bases.
Rescan = Callable[[Index, Basis], Moments]


def solve(
    moments: Moments,
    shift: Floats,
    extent: Extent,
    min_weight: Floats,
    *,
    wanted: Mask,
    intercept: bool,
    rescan: Rescan,
) -> Solution:
    """Solve from moments taken around `shift`. Only `wanted` groups are worth another scan."""
    k, groups = moments.sums.shape
    center = np.repeat(shift[:, None], groups, axis=1)
    remainder = np.zeros((k, groups))
    if intercept:
        constant = extent.constant()
        reach = extent.high - extent.low
        _recenter(moments, center, extent, constant, wanted, rescan)
        spread, norms = _move_to_mean(moments, center, extent, constant)
    else:
        reach = np.maximum(np.abs(extent.low), np.abs(extent.high))
        constant = reach == 0
        spread = _diagonal(moments.products).copy()
        norms = np.sqrt(spread)

    in_range = (constant | (np.isfinite(spread) & (spread > SMALLEST_SQUARE))).all(axis=0)
    start = Solution(
        center=center,
        factor=identity(k, groups),
        remainder=remainder,
        n=moments.n,
        weight=moments.weight,
        min_weight=min_weight,
        noise=extent.noise() + ARITHMETIC_NOISE * reach,
        spread=spread,
        pivots=spread,
        aliased=constant,
        slack=remainder,
        converged=np.zeros(groups, dtype=bool),
    )
    solution = _eliminate(start, moments, norms, intercept)
    solution.converged &= in_range
    _refine(solution, np.flatnonzero(wanted & in_range & ~solution.converged), intercept, rescan)
    return solution


def refit(solution: Solution, *, intercept: bool, rescan: Rescan) -> Solution:
    """The solution on the rows that `rescan` reads, starting from a basis that suits them roughly."""
    everything = np.arange(solution.n.size)
    refitted = solution.take(everything)
    _refine(refitted, everything, intercept, rescan)
    return refitted


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices).T


def _recenter(
    moments: Moments, center: Floats, extent: Extent, constant: Mask, wanted: Mask, rescan: Rescan
) -> None:
    """Rescan the groups that lie far from the shared shift, each around a center of its own."""
    for _ in range(MAX_RECENTERINGS):
        raw = _diagonal(moments.products)
        mean = moments.sums / moments.weight
        near = np.isfinite(raw) & (raw <= MAX_CANCELLATION * (raw - moments.sums * mean))
        far = np.flatnonzero(wanted & ~(near | constant).all(axis=0))
        if not far.size:
            return
        low, high = extent.low[:, far], extent.high[:, far]
        estimate = center[:, far] + mean[:, far]
        center[:, far] = np.where((low <= estimate) & (estimate <= high), estimate, low / 2 + high / 2)
        own = center[:, far]
        moments.put(far, rescan(far, Basis(own, identity(*own.shape), np.zeros_like(own))))


def _move_to_mean(moments: Moments, center: Floats, extent: Extent, constant: Mask) -> tuple[Floats, Floats]:
    """Restate the moments around each group's mean. Returns the centered squares and the original norms."""
    if constant.any():
        moments.sums[constant] = 0
        moments.products[constant[:, None] | constant[None]] = 0
        center[constant] = extent.low[constant] / 2 + extent.high[constant] / 2
    norms = np.sqrt(_diagonal(moments.products))
    mean = moments.sums / moments.weight
    moved = center + mean
    missed = mean - (moved - center)
    moments.products = moments.centered()
    spread = _diagonal(moments.products).copy()
    moments.sums = missed * moments.weight
    moments.products += moments.sums[:, None] * missed[None]
    center[:] = moved
    return spread, norms


def _refine(solution: Solution, groups: Index, intercept: bool, rescan: Rescan) -> None:
    for _ in range(MAX_REFINEMENTS):
        if not groups.size:
            return
        prior = solution.take(groups)
        _shorten(prior, intercept)
        moments = rescan(groups, prior)
        refined = _eliminate(prior, moments, np.sqrt(_diagonal(moments.products)), intercept)
        solution.put(groups, refined)
        groups = groups[~refined.converged & np.isfinite(refined.pivots).all(axis=0)]


def _shorten(basis: Solution, intercept: bool) -> None:
    """Round a basis to few bits where that hardly changes it.

    Any nearly right basis serves for the next pass, and with a short one u is exact for whole numbers.
    """
    norms = np.sqrt(basis.spread)
    mantissa, exponent = np.frexp(basis.factor)
    short = np.ldexp(mantissa.astype(np.float32).astype(np.float64), exponent)
    harmless = (np.abs(short - basis.factor) * norms[None]).sum(axis=1) < 1e-3 * np.sqrt(basis.pivots)
    basis.factor = np.where(harmless[:, None], short, basis.factor)
    if intercept:
        grid = np.ldexp(1.0, np.frexp(norms / np.sqrt(basis.weight))[1] - 6)
        center = np.where(norms > 0, np.round(basis.center / grid) * grid, basis.center)
        basis.remainder += (basis.factor * (basis.center - center)[None]).sum(axis=1)
        basis.center = center


def _eliminate(prior: Solution, moments: Moments, norms: Floats, intercept: bool) -> Solution:
    """Factor the moments of the prior's u, and fold that step into its factor, in place."""
    k, groups = moments.sums.shape
    products = moments.centered() if intercept else moments.products.copy()
    remainder = prior.remainder + moments.sums / moments.weight if intercept else prior.remainder.copy()
    factor, step = prior.factor, identity(k, groups)
    pivots, slack = np.empty((k, groups)), np.empty((k, groups))
    aliased, accurate = np.empty((k, groups), dtype=bool), np.empty((k, groups), dtype=bool)
    sum_error = np.minimum(EPSILON * (64 + moments.n), MAX_SUM_ERROR)

    for j in range(k):
        done, rest = slice(j + 1), slice(j + 1, None)
        pivot, column = products[j, j], products[rest, j]
        # The pivot is what is left after cancelling numbers of this size.
        size = (np.abs(step[j, done]) * norms[done]).sum(axis=0) ** 2
        doubt = sum_error * size
        noise = (np.abs(factor[j, done]) * prior.noise[done]).sum(axis=0)
        aliased[j] = pivot + doubt <= moments.weight * noise**2
        accurate[j] = ~aliased[j] & (pivot * MAX_CANCELLATION >= size) & np.isfinite(pivot)
        pivots[j] = np.where(aliased[j], 0.0, pivot)
        slack[j] = 2 * np.sqrt((np.maximum(pivot, 0) + doubt) / prior.min_weight) + 4 * noise

        # A pivot lost in the doubt eliminates nothing until the next pass resolves it.
        multipliers = np.where(~aliased[j] & (pivot > doubt), column / pivot, 0.0)
        # A term found aliased only now must leave the later rows, which an earlier pass put it in.
        stale = np.where(aliased[j], factor[rest, j], 0.0)
        if stale.any():
            multipliers += stale
            products[rest, rest] -= (column - stale * pivot)[:, None] * stale[None]
        products[rest, rest] -= multipliers[:, None] * column[None]
        step[rest, done] -= multipliers[:, None] * step[j, done][None]
        factor[rest, done] -= multipliers[:, None] * factor[j, done][None]
        remainder[rest] -= multipliers * remainder[j]

    # With no residual degree of freedom left, more digits would change nothing.
    saturated = accurate[:-1].sum(axis=0) + intercept >= moments.n
    return replace(
        prior,
        remainder=remainder,
        n=moments.n,
        weight=moments.weight,
        pivots=pivots,
        aliased=aliased,
        slack=slack,
        converged=(aliased | accurate).all(axis=0) | saturated,
    )
