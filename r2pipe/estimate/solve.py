"""Least squares from moments, for all groups at once, reading again only the groups that lost digits.

Each group's centered cross products are factored as L·D·Lᵀ. With L⁻¹ as the basis's `factor`, the coordinates
u are uncorrelated, with mean 0 and sums of squares D, the `pivots`. The last coordinate is the residual, and
the last pivot is SS_res.
"""

from dataclasses import dataclass, replace

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, diagonal, identity, outer, times
from r2pipe.estimate.centering import Centered
from r2pipe.estimate.moments import EPSILON, MAX_CANCELLATION, Basis, Moments, Rescan

# The error of a sum grows with its length, but threads and blocks keep it below this share.
MAX_SUM_ERROR = 1e-7
# Below this, squares have underflowed.
SMALLEST_SQUARE = 1e-280
# NIST's Filip, with a condition number near 1e15, takes 2 refinements.
MAX_REFINEMENTS = 6


@dataclass(frozen=True)
class Solution(Basis):
    n: Floats  # (groups)
    weight: Floats  # (groups)
    min_weight: Floats  # (groups)
    noise: Floats  # (k, groups): the round-off of one value of each variable
    spread: Floats  # (k, groups): each variable's sum of squares
    pivots: Floats  # (k, groups), 0 where aliased
    aliased: Mask  # (k, groups): u is round-off; for the outcome, that is a perfect fit
    alias_tolerance: Floats  # (k, groups): no fitted row's aliased u is farther from 0
    converged: Mask  # (groups)

    @property
    def rank(self) -> Floats:
        return np.asarray((~self.aliased[:-1]).sum(axis=0), dtype=np.float64)

    @property
    def scale(self) -> Floats:
        """What gives each coordinate unit length; 0 for an aliased one."""
        return np.where(self.aliased, 0.0, 1 / np.sqrt(self.pivots))


def solve(
    moments: Centered, min_weight: Floats, *, wanted: Mask, intercept: bool, rescan: Rescan
) -> Solution:
    """Only `wanted` groups are worth reading again."""
    spread = diagonal(moments.centered() if intercept else moments.products).copy()
    in_range = (moments.constant | (np.isfinite(spread) & (spread > SMALLEST_SQUARE))).all(axis=0)
    start = Solution(
        **vars(Basis.around(moments.center)),
        n=moments.n,
        weight=moments.weight,
        min_weight=min_weight,
        noise=moments.noise,
        spread=spread,
        pivots=spread,
        aliased=moments.constant,
        alias_tolerance=moments.noise,
        converged=np.zeros_like(wanted),
    )
    solution = _eliminate(start, moments, moments.norms, intercept)
    solution = replace(solution, converged=solution.converged & in_range)
    return refine(solution, np.flatnonzero(wanted & in_range & ~solution.converged), intercept, rescan)


def refine(solution: Solution, groups: Index, intercept: bool, rescan: Rescan) -> Solution:
    """Solve these groups again on the rows that `rescan` reads. Their basis need only be roughly right."""
    for _ in range(MAX_REFINEMENTS):
        if not groups.size:
            break
        prior = _rounded(solution.take(groups), intercept)
        moments = rescan(groups, prior)
        refined = _eliminate(prior, moments, np.sqrt(diagonal(moments.products)), intercept)
        solution = solution.updated(groups, refined)
        groups = groups[~refined.converged & np.isfinite(refined.pivots).all(axis=0)]
    return solution


def _rounded(basis: Solution, intercept: bool) -> Solution:
    """The basis with few bits, where that hardly changes it. Then u is exact for whole numbers."""
    norms = np.sqrt(basis.spread)
    mantissa, exponent = np.frexp(basis.factor)
    short = np.ldexp(mantissa.astype(np.float32).astype(np.float64), exponent)
    harmless = times(np.abs(short - basis.factor), norms) < 1e-3 * np.sqrt(basis.pivots)
    factor = np.where(harmless[:, None], short, basis.factor)
    if not intercept:
        return replace(basis, factor=factor)
    grid = np.ldexp(1.0, np.frexp(norms / np.sqrt(basis.weight))[1] - 6)
    center = np.where(norms > 0, np.round(basis.center / grid) * grid, basis.center)
    remainder = basis.remainder + times(factor, basis.center - center)
    return replace(basis, center=center, factor=factor, remainder=remainder)


def _eliminate(prior: Solution, moments: Moments, norms: Floats, intercept: bool) -> Solution:
    """Factor the moments of the prior's coordinates, and fold that step into its factor."""
    k, groups = moments.sums.shape
    products = moments.centered() if intercept else moments.products.copy()
    remainder = prior.remainder + moments.mean if intercept else prior.remainder.copy()
    factor, step = prior.factor.copy(), identity(k, groups)
    pivots, tolerance = np.empty((k, groups)), np.empty((k, groups))
    aliased, accurate = np.empty((k, groups), dtype=bool), np.empty((k, groups), dtype=bool)
    sum_error = np.minimum(EPSILON * (64 + moments.n), MAX_SUM_ERROR)

    for j in range(k):
        done, rest = slice(j + 1), slice(j + 1, None)
        pivot, column = products[j, j], products[rest, j]
        # The pivot is what is left after cancelling numbers of this size.
        size = (np.abs(step[j, done]) * norms[done]).sum(axis=0) ** 2
        pivot_error = sum_error * size
        noise = (np.abs(factor[j, done]) * prior.noise[done]).sum(axis=0)
        aliased[j] = pivot + pivot_error <= moments.weight * noise**2
        accurate[j] = ~aliased[j] & (pivot * MAX_CANCELLATION >= size) & np.isfinite(pivot)
        pivots[j] = np.where(aliased[j], 0.0, pivot)
        tolerance[j] = 2 * np.sqrt((np.maximum(pivot, 0) + pivot_error) / prior.min_weight) + 4 * noise

        # A pivot smaller than its own rounding error is not divided by. The next pass measures it better.
        multipliers = np.where(~aliased[j] & (pivot > pivot_error), column / pivot, 0.0)
        # An earlier pass may have used a term that only now proves aliased, so take it out of the later rows.
        stale = np.where(aliased[j], factor[rest, j], 0.0)
        if stale.any():
            multipliers += stale
            products[rest, rest] -= outer(column - stale * pivot, stale)
        products[rest, rest] -= outer(multipliers, column)
        step[rest, done] -= outer(multipliers, step[j, done])
        factor[rest, done] -= outer(multipliers, factor[j, done])
        remainder[rest] -= multipliers * remainder[j]

    # With no residual degree of freedom left, more digits would change nothing.
    saturated = accurate[:-1].sum(axis=0) + intercept >= moments.n
    return replace(
        prior,
        factor=factor,
        remainder=remainder,
        n=moments.n,
        weight=moments.weight,
        pivots=pivots,
        aliased=aliased,
        alias_tolerance=tolerance,
        converged=(aliased | accurate).all(axis=0) | saturated,
    )
