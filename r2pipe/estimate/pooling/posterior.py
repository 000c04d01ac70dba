"""Each group's slopes given its pool's prior, and the three sources of their error."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, identity, outer, sum_by, times
from r2pipe.estimate.covariance import Shifts
from r2pipe.estimate.linear import congruent, inverse, product
from r2pipe.estimate.pooling.prior import Evidence, Prior, semidefinite

# A term that varies in too few groups gets this many times the variance that all their rows leave in its slope.
UNKNOWN_SPREAD = 1e6


@dataclass(frozen=True)
class Posterior:
    slopes: Floats  # (terms, groups)
    own_weights: (
        Floats  # (terms, terms, groups), as are the rest: how the slopes follow the group's true ones
    )
    from_rows: Floats  # Their covariance through the group's own noise,
    from_pool: Floats  # and through what the pool leaves open.


def posterior(evidence: Evidence, prior: Prior, spread: Floats) -> Posterior:
    """The error allows for a true spread one standard error above `spread`, which may have come out as 0."""
    gain = product(spread, evidence.gain(spread))
    own_weights = product(gain, evidence.rows)
    open_spread = spread + prior.spread_error + prior.mean_covariance
    return Posterior(
        slopes=prior.mean + times(gain, evidence.misses(prior.mean)),
        own_weights=own_weights,
        from_rows=congruent(gain),
        from_pool=congruent(identity(*prior.mean.shape) - own_weights, open_spread),
    )


def unshrunk_terms(evidence: Evidence, directions: Floats, pool: Index) -> Floats:
    """What to add to the spread so that the slopes along these columns are not shrunk."""
    seen = (product(evidence.rows, directions) ** 2).sum(axis=0)
    total = sum_by(pool, seen, pool.max() + 1)[:, pool]
    return congruent(directions * np.where(total > 0, np.sqrt(UNKNOWN_SPREAD / total), 0.0))


def unshrunk_groups(evidence: Evidence, prior: Prior, wild: Mask) -> Floats:
    """What to add to the spread so that a wild group, which is not like the others, keeps its own slopes."""
    score = times(evidence.rows.swapaxes(0, 1), evidence.misses(prior.mean))
    distance = np.where(wild, times(inverse(evidence.products), score), 0.0)
    return outer(distance, distance)


def shared_error(shifts: Shifts, influence: Floats, pool: Index) -> tuple[Floats, Floats]:
    """The covariance of the error that a pool's groups have in common, and its degrees of freedom.

    Groups that live through the same weeks err together, and no number of them averages that away. So each
    cell is left out of all groups at once. `influence` turns a group's shift into one of its pool's mean.
    """
    pools, moves = pool.max() + 1, times(influence.take(shifts.gid, axis=-1), shifts.shift[1:])
    label = np.unique(shifts.label, return_inverse=True)[1]
    cells, position = np.unique(label * pools + pool[shifts.gid], return_inverse=True)
    together = sum_by(position, moves, cells.size)
    excess = sum_by(cells % pools, outer(together, together), pools) - sum_by(
        pool[shifts.gid], outer(moves, moves), pools
    )
    n_cells = np.maximum(np.bincount(cells % pools, minlength=pools), 2)
    return semidefinite(excess * (n_cells - 1) / n_cells)[..., pool], (n_cells - 1.0)[pool]


def satterthwaite(*parts: tuple[Floats, Floats]) -> Floats:
    """The whole degrees of freedom of a sum of variances, each given with its own."""
    total = sum(variance for variance, _ in parts)
    df: Floats = np.floor(1e-6 + 1 / sum((variance / total) ** 2 / df for variance, df in parts))
    return df
