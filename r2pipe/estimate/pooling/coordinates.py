"""Between a group's own solution and coordinates that decorrelate the terms over its whole pool."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, PerGroup, diagonal, median_by, sum_by, times
from r2pipe.estimate.linear import SINGULAR, decorrelate, inverse_of_factor, product
from r2pipe.estimate.pooling.prior import Evidence
from r2pipe.estimate.solve import Solution

# A term with less than this share of its own, in a whole pool, is aliased in all its groups.
SMALLEST_SHARE = 1e-12


def reduced_rows(solution: Solution, varies: Mask) -> Evidence:
    """As many rows as there are terms, with the same least squares as the group's own."""
    loadings = inverse_of_factor(solution.factor)
    rows = np.where(
        varies[:, None], np.sqrt(solution.pivots[:-1, None]) * loadings[:, :-1].swapaxes(0, 1), 0.0
    )
    return Evidence(rows[:, :-1], rows[:, -1])


@dataclass(frozen=True)
class PoolBasis(PerGroup):
    """For each group, its pool's basis."""

    factor: Floats  # (terms, terms, groups), as are the next two
    to_terms: Floats  # Turns slopes in these coordinates into those of the terms,
    from_terms: Floats  # and back.
    lengths: Floats  # (terms, groups)
    aliased: Mask  # (terms, groups)

    @classmethod
    def of(cls, evidence: Evidence, pool: Index) -> Self:
        products, pools = evidence.products, pool.max() + 1
        squares = np.where(diagonal(products) > 0, diagonal(products), np.nan)
        # No group may outweigh the median one, or its scale would leave the others no digits.
        excess = np.fmax.reduce([each / median_by(pool, each, pools)[pool] for each in squares], initial=1)
        total = sum_by(pool, products / excess, pools)
        factor, pivots, aliased = decorrelate(total, SMALLEST_SHARE * diagonal(total))
        lengths = np.where(aliased, 1.0, np.sqrt(pivots))
        to_terms = factor.swapaxes(0, 1) * ~aliased / lengths
        from_terms = inverse_of_factor(factor).swapaxes(0, 1) * (~aliased * lengths)[:, None]
        return cls(factor, to_terms, from_terms, lengths, aliased).take(pool)

    def solution(
        self, own: Solution, precision: Floats, slopes: Floats, ss_res: Floats
    ) -> tuple[Solution, Floats]:
        """A solution with these slopes, in which `precision` takes the place of the terms' cross products.

        With it comes the matrix that turns slopes into the effects of its unit-length coordinates.
        """
        # In a group on a far larger scale than its pool, round-off can leave a pivot at or below 0.
        step, pivots, _ = decorrelate(precision, smallest := SINGULAR * diagonal(precision))
        pivots = np.maximum(pivots, smallest)
        factor = own.factor.copy()
        factor[:-1, :-1] = product(self.lengths[:, None] * step / self.lengths, self.factor)
        factor[-1, :-1] = -times(self.to_terms, slopes)
        perfect = ss_res <= own.weight * own.noise[-1] ** 2
        unexplained = times(
            np.abs(factor), np.sqrt(SMALLEST_SHARE * np.maximum(own.spread, 0) / own.min_weight)
        )
        solution = replace(
            own,
            factor=factor,
            remainder=times(factor, times(inverse_of_factor(own.factor), own.remainder)),
            pivots=np.vstack([pivots * self.lengths**2, ss_res * ~perfect]),
            aliased=np.vstack([self.aliased, perfect]),
            alias_tolerance=own.alias_tolerance + unexplained,
        )
        return solution, np.sqrt(pivots)[:, None] * inverse_of_factor(step).swapaxes(0, 1)
