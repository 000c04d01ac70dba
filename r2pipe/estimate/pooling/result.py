"""A fit whose slopes were shrunk toward their pools'."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, PerGroup, t_quantile, t_tails
from r2pipe.estimate.covariance import Covariance
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import WithTime


@dataclass(frozen=True)
class Pooling(PerGroup):
    """What pooling did to each group. One that was not `pooled` has the values of its own fit."""

    pooled: Mask  # (groups), as are the next five
    sigma: Floats
    sigma_df: Floats
    ss_fitted: Floats  # The sum of squares of the fitted values.
    df: Floats  # This and the next three are as in Covariance.
    n_cells: Floats
    matrix: Floats
    unidentified: Floats
    own_share: Floats  # (terms, groups), as are the rest
    own_estimate: Floats
    own_p_value: Floats

    @classmethod
    def of_own(cls, own: Fitted, covariance: Covariance) -> Self:
        estimate = np.where(~own.solution.aliased[:-1] & (own.df_resid > 0), own.coefficients[1:], np.nan)
        std_error = own.sigma * np.sqrt(covariance.variances(own.sensitivity[1:]))
        return cls(
            pooled=np.zeros(own.size, dtype=bool),
            sigma=own.sigma,
            sigma_df=own.df_resid,
            ss_fitted=own.ss_model,
            df=covariance.df,
            n_cells=np.full(own.size, np.nan) if covariance.n_cells is None else covariance.n_cells,
            matrix=covariance.matrix,
            unidentified=np.zeros_like(covariance.matrix)
            if covariance.unidentified is None
            else covariance.unidentified,
            own_share=np.where(np.isnan(estimate), np.nan, 1.0),
            own_estimate=estimate,
            own_p_value=t_tails(np.where(std_error > 0, estimate / std_error, np.nan), covariance.df),
        )


@dataclass(frozen=True)
class PoolSlopes(PerGroup):
    """For each group, the number of its pool and what that learnt of each term, as (terms, groups)."""

    pool: Index
    n_groups: Floats
    estimate: Floats
    std_error: Floats
    df: Floats
    spread: Floats


@dataclass(frozen=True, kw_only=True)
class PooledFit(Fitted):
    """The solution's last coordinate is the residual of the published slopes.

    The others decorrelate the rows together with what the pool knows, so leverage allows for that too.
    """

    own: Fitted
    pooling: Pooling
    pool_slopes: PoolSlopes
    with_time: WithTime | None = None  # Of the own fits.

    def take(self, groups: Index) -> Self:
        return replace(
            super().take(groups),
            own=self.own.take(groups),
            pooling=self.pooling.take(groups),
            pool_slopes=self.pool_slopes.take(groups),
            with_time=self.with_time and self.with_time.take(groups),
        )

    def covariance(self, kind: str) -> Covariance:
        """`kind` is that of the groups which were left unpooled."""
        pooling = self.pooling
        return Covariance(kind, pooling.matrix, pooling.df, pooling.unidentified, pooling.n_cells)

    @cached_property
    def df_resid(self) -> Floats:
        return np.maximum(self.own.df_resid, 0)

    @cached_property
    def sigma(self) -> Floats:
        return self.pooling.sigma

    @cached_property
    def t_critical(self) -> Floats:
        return t_quantile(np.floor(self.pooling.sigma_df), self.design.spec.level)

    @cached_property
    def ss_model(self) -> Floats:
        """Negative where the published slopes fit the group's rows worse than a flat line does."""
        ss_tot = np.maximum(self.own.loadings**2 * self.own.solution.pivots, 0).sum(axis=0)
        return np.where(self.pooling.pooled, ss_tot - self.ss_res, self.own.ss_model)

    @cached_property
    def direction(self) -> Floats:
        return np.where(self.pooling.ss_fitted > 0, self.effects / np.sqrt(self.pooling.ss_fitted), 0.0)
