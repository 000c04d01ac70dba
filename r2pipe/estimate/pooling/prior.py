"""Learns how slopes are spread within each pool.

A group's rows say that `rows` · slopes = `targets` + noise of unit variance. That form needs no inverse of the
group's cross products, so one with a single row, or with a term that never varies, is no special case.
"""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import (
    Floats,
    Index,
    Mask,
    PerGroup,
    f_tail,
    identity,
    median_by,
    outer,
    sum_by,
    times,
)
from r2pipe.estimate.linear import congruent, inverse, map_eigenvalues, product

# A group that its pool's median and spread would give less often than this is wild.
WILD_CHANCE = 1e-5
# Steps stop at this share of the spread's standard error.
TOLERANCE = 1e-3
MAX_STEPS = 50
# A step divides the spread by no more than this, and it stays above this share of its start.
MAX_SHRINK = 20
SMALLEST_SPREAD = 1e-8


@dataclass(frozen=True)
class Evidence(PerGroup):
    rows: Floats  # (terms, terms, groups)
    targets: Floats  # (terms, groups)

    @property
    def products(self) -> Floats:
        return congruent(self.rows.swapaxes(0, 1))

    def scaled(self, factor: Floats) -> "Evidence":
        return Evidence(self.rows * factor, self.targets * factor)

    def misses(self, slopes: Floats) -> Floats:
        return self.targets - times(self.rows, slopes)

    def gain(self, spread: Floats) -> Floats:
        """rowsᵀ times the inverse covariance of the targets, when the slopes vary by `spread`."""
        covariance = identity(*self.targets.shape) + congruent(self.rows, spread)
        return product(self.rows.swapaxes(0, 1), inverse(covariance))


@dataclass(frozen=True)
class Prior(PerGroup):
    """Slopes are drawn from N(mean, spread). The last axis is the pool."""

    mean: Floats  # (terms, pools)
    spread: Floats  # (terms, terms, pools), as are the next two
    mean_covariance: Floats
    spread_error: Floats


def wild_groups(evidence: Evidence, estimates: Floats, df: Floats, pool: Index) -> Mask:
    """Judged by medians, which they cannot move. `estimates` are the groups' own slopes, or NaN, and `df` is that
    of their noise.
    """
    pools = pool.max() + 1
    center = np.array([median_by(pool, each, pools)[pool] for each in estimates])
    distance = np.array([median_by(pool, each, pools)[pool] for each in np.abs(estimates - center)])
    # 1.5 times the standard deviation that the median distance implies, since that is rough in a small pool.
    rows = evidence.rows * np.nan_to_num(1.5 * 1.4826 * distance)
    misses = evidence.misses(np.nan_to_num(center))
    size = (misses * times(inverse(identity(*misses.shape) + congruent(rows)), misses)).sum(axis=0)
    wild: Mask = f_tail(size / len(misses), np.array(len(misses)), df) < WILD_CHANCE
    return wild


def learn(evidence: Evidence, pool: Index, start: Floats) -> Prior:
    """Restricted maximum likelihood, by Fisher scoring that keeps the spread positive.

    `start` is a rough spread for each pool. One of 0 would let a single precise group settle the mean.
    """
    pools = start.shape[-1]
    spread, moving = start, np.ones(pools, dtype=bool)
    for _ in range(MAX_STEPS):
        gain = evidence.gain(spread.take(pool, axis=-1))
        information = product(gain, evidence.rows)
        mean_covariance = inverse(sum_by(pool, information, pools))
        mean = times(mean_covariance, sum_by(pool, times(gain, evidence.targets), pools))
        score = times(gain, evidence.misses(mean.take(pool, axis=-1)))
        gradient = (
            outer(score, score) - information + congruent(information, mean_covariance.take(pool, axis=-1))
        )

        # In the metric of `root`, the curvature is at most 1, so a whole step is safe.
        curvature = sum_by(pool, congruent(information), pools)
        root, inverse_root = _power(curvature, 1 / 4), _power(curvature, -1 / 4)
        present = congruent(root, spread)
        least = congruent(root, spread / MAX_SHRINK + SMALLEST_SPREAD * start)
        proposed = least + semidefinite(
            present - least + congruent(inverse_root, sum_by(pool, gradient, pools))
        )
        moving &= np.abs(proposed - present).max(axis=(0, 1)) > TOLERANCE
        if not moving.any():
            break
        spread = np.where(moving, congruent(inverse_root, proposed), spread)
    return Prior(mean, spread, mean_covariance, np.sqrt(2) * congruent(inverse_root))


def semidefinite(matrices: Floats) -> Floats:
    return map_eigenvalues(matrices, lambda values: np.maximum(values, 0))


def _power(matrices: Floats, exponent: float) -> Floats:
    return map_eigenvalues(
        matrices, lambda values: np.where(values > 1e-15 * values[:, -1:], values**exponent, 0.0)
    )
