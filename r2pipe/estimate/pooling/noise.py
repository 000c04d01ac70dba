"""How noisy each group's own slopes are. A thin group cannot say that by itself, so its pool helps."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from r2pipe.estimate.arrays import Floats, Index, Mask, median_by, sum_by
from r2pipe.estimate.covariance import Covariance
from r2pipe.estimate.fitted import Fitted

# Fewer groups cannot show how much variances differ, so there the thin ones are weighed by one shared variance.
GROUPS_TO_COMPARE = 30
THIN_DF = 20
# A variance this many times its pool's median, beyond its own noise, says nothing about the others.
ATYPICAL = 30
# A group's own ratio of jackknife to classical variance counts as much as its pool's at this many degrees of freedom.
EVEN_DF = 20


@dataclass(frozen=True)
class Noise:
    """Each is (groups)."""

    variance: Floats  # Of a row's error, shrunk toward the pool's.
    df: Floats  # Of that variance.
    for_weights: Floats  # What the group's evidence is weighed by, with errors that depend on each other.
    for_intervals: Floats  # The same, trusting the group's own rows more.


def noise(own: Fitted, covariance: Covariance, pool: Index, member: Mask) -> Noise:
    """NaN for the groups of a pool in which none has a residual."""
    df = np.where(member, np.maximum(own.df_resid, 0), 0.0)
    ss_res = np.where(df > 0, np.maximum(own.ss_res, 0), 0.0)
    variance, variance_df, typical = _moderated(ss_res, df, pool)

    def total(values: Floats) -> Floats:
        return sum_by(pool, np.where(typical, values, 0.0), pool.max() + 1)[pool]

    few = total(np.ones_like(df)) < GROUPS_TO_COMPARE
    weighed = np.where(few & (df < THIN_DF) & (typical | (df == 0)), total(ss_res) / total(df), variance)
    shared, ratio = _dependence(own, covariance, pool, typical)
    return Noise(variance, variance_df, weighed * shared, variance * ratio)


def _moderated(ss_res: Floats, df: Floats, pool: Index) -> tuple[Floats, Floats, Mask]:
    """Smyth's (2004) empirical Bayes variances, their degrees of freedom, and which groups they were learnt from."""
    pools = pool.max() + 1
    logs = np.where(ss_res > 0, np.log(ss_res / 2) - special.digamma(df / 2), np.nan)
    distinct, position = np.unique(df, return_inverse=True)
    sampling = special.polygamma(1, distinct / 2)[position]
    typical = np.abs(logs - median_by(pool, logs, pools)[pool]) < np.log(ATYPICAL) + 3 * np.sqrt(sampling)
    # Logs of few degrees of freedom are mostly noise, and no group should count for too much.
    weight = np.where(typical, 1 / (sampling + 0.2), 0.0)

    def mean(values: Floats) -> Floats:
        return (sum_by(pool, np.where(typical, weight * values, 0.0), pools) / sum_by(pool, weight, pools))[
            pool
        ]

    center = mean(logs)
    excess = np.maximum(mean((logs - center) ** 2 - sampling), 0)
    prior_df = np.minimum(1 + 2 / excess, sum_by(pool, df * typical, pools)[pool])
    prior = np.exp(center + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    prior_df = np.where(typical | (df == 0), prior_df, 1.0)
    return (prior_df * prior + ss_res) / (prior_df + df), prior_df + df, typical


def _dependence(own: Fitted, covariance: Covariance, pool: Index, typical: Mask) -> tuple[Floats, Floats]:
    """How many times the classical variance of a slope is too small: in each group's pool, and in the group."""
    if covariance.kind == "classical":
        return np.ones(own.size), np.ones(own.size)
    slopes, pools = own.sensitivity[1:], pool.max() + 1
    by_term = covariance.variances(slopes) / (slopes**2).sum(axis=1)
    # On independent rows a jackknife runs high by about the share of rows that the fit uses up.
    kept = 1 - (own.rank + 3) / own.solution.n
    ratio = kept * np.nansum(by_term, axis=0) / np.isfinite(by_term).sum(axis=0)
    known = typical & (kept > 0.5) & np.isfinite(ratio)
    df, ratio = np.where(known, covariance.df, 0.0), np.where(known, ratio, 0.0)

    weight = np.minimum(df, EVEN_DF) / sum_by(pool, np.minimum(df, EVEN_DF), pools)[pool]
    mean = sum_by(pool, weight * ratio, pools)[pool]
    error = np.sqrt(sum_by(pool, (weight * (ratio - mean)) ** 2, pools))[pool]
    shared = np.where(mean - 2 * error > 1, mean, 1.0)
    return shared, np.maximum((df * ratio + EVEN_DF * shared) / (df + EVEN_DF), 1)
