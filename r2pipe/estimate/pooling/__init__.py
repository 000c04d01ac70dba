"""Shrinks each group's slopes toward its pool's, by empirical Bayes. Its intercept stays its own."""

from dataclasses import replace

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, diagonal, identity, median_by, sum_by, times
from r2pipe.estimate.covariance import Covariance
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.linear import congruent, inverse, product
from r2pipe.estimate.pooling.coordinates import PoolBasis, reduced_rows
from r2pipe.estimate.pooling.noise import noise
from r2pipe.estimate.pooling.posterior import (
    posterior,
    satterthwaite,
    shared_error,
    unshrunk_groups,
    unshrunk_terms,
)
from r2pipe.estimate.pooling.prior import Prior, learn, wild_groups
from r2pipe.estimate.pooling.result import PooledFit, Pooling, PoolSlopes

# A term must vary in this many groups for them to show how its slopes differ.
MIN_GROUPS = 5


def pooled(own: Fitted, covariance: Covariance, pool: Index, member: Mask) -> PooledFit:
    """`covariance` is that of the own fits, `pool` numbers the pools, and only a `member` takes part."""
    pools, unpooled = pool.max() + 1, Pooling.of_own(own, covariance)
    errors = noise(own, covariance, pool, member)
    member = member & (errors.for_weights > 0)
    varies = member & ~own.solution.aliased[:-1] & (own.solution.pivots[:-1] > 0)
    rows, unit = reduced_rows(own.solution, varies), np.where(member, 1 / np.sqrt(errors.for_weights), 0.0)

    # The pools learn from their ordinary groups.
    wild = wild_groups(rows.scaled(unit), np.where(varies, unpooled.own_estimate, np.nan), errors.df, pool)
    n_groups = sum_by(pool, varies & ~wild, pools)[:, pool]
    is_pooled = member & (n_groups >= MIN_GROUPS).any(axis=0)
    basis, teaches = PoolBasis.of(rows, pool), is_pooled & ~wild
    rows = replace(rows, rows=product(rows.rows, basis.to_terms))
    evidence = rows.scaled(unit)
    typical = median_by(pool, np.where(teaches, errors.for_weights, np.nan), pools) * np.bincount(
        pool, teaches
    )
    start = identity(own.n_terms, pools) * np.nan_to_num(
        typical
    )  # The variance of a typical group's own slopes.
    prior = learn(evidence.take(np.flatnonzero(teaches)), pool[teaches], start).take(pool)
    shared, shared_df = np.zeros_like(prior.spread), np.ones(own.size)
    if covariance.shifts:
        size = np.where(teaches & (own.df_resid > 0), np.sqrt(own.ss_res) * unit, 0.0)
        influence = product(prior.mean_covariance, evidence.gain(prior.spread)) * size
        shared, shared_df = shared_error(covariance.shifts, influence, pool)

    # Every group then weighs its own rows against its pool.
    unlearnt = basis.from_terms * (n_groups < MIN_GROUPS)
    spread = prior.spread + unshrunk_terms(evidence, unlearnt, pool) + unshrunk_groups(evidence, prior, wild)
    found = posterior(evidence, prior, spread)
    precision = rows.products + errors.for_weights * inverse(
        spread + prior.spread_error + prior.mean_covariance + shared
    )
    ss_res = np.maximum(own.ss_res, 0) + (rows.misses(found.slopes) ** 2).sum(axis=0)
    solution, to_effects = basis.solution(own.solution, precision, found.slopes, ss_res)

    sources = found.from_rows * errors.for_intervals / errors.for_weights, found.from_pool, shared
    parts = [congruent(to_effects, source) / errors.variance for source in sources]
    matrix = np.zeros_like(covariance.matrix)
    matrix[0, 0], matrix[1:, 1:] = errors.for_intervals / errors.variance, sum(parts)
    share = diagonal(product(product(basis.to_terms, found.own_weights), basis.from_terms))
    pooling = replace(
        unpooled,
        pooled=is_pooled,
        sigma=np.sqrt(errors.variance),
        sigma_df=errors.df,
        ss_fitted=(times(rows.rows, found.slopes) ** 2).sum(axis=0),
        matrix=matrix,
        df=satterthwaite(
            *zip(map(np.trace, parts), (errors.df, n_groups.max(axis=0) - 1, shared_df), strict=True)
        ),
        unidentified=np.zeros_like(matrix),
        n_cells=np.full(own.size, np.nan),
        own_share=np.clip(share, 0, 1) * (own.solution.spread[:-1] > 0),
    )
    groups = np.flatnonzero(is_pooled)
    return PooledFit(
        own.design,
        own.solution.updated(groups, solution.take(groups)),
        own.without_effects,
        own.n_levels,
        own=own,
        pooling=unpooled.updated(groups, pooling.take(groups)),
        pool_slopes=_pool_slopes(pool, n_groups, basis, prior, shared, shared_df),
    )


def _pool_slopes(
    pool: Index, n_groups: Floats, basis: PoolBasis, prior: Prior, shared: Floats, shared_df: Floats
) -> PoolSlopes:
    learnt = np.where((n_groups >= MIN_GROUPS) & ~basis.aliased, 1.0, np.nan)
    apart, together, spread = (
        np.maximum(diagonal(congruent(basis.to_terms, each)), 0)
        for each in (prior.mean_covariance, shared, prior.spread)
    )
    return PoolSlopes(
        pool=pool,
        n_groups=n_groups,
        estimate=learnt * times(basis.to_terms, prior.mean),
        std_error=learnt * np.sqrt(apart + together),
        df=satterthwaite((apart, n_groups - 1), (together, shared_df)),
        spread=learnt * np.sqrt(spread),
    )
