"""The statistics of the summary that need no check: one row per fitted group."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.coefficients import Estimates
from r2pipe.estimate.covariance import Covariance, wald_test
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.records import defined


def summary(fitted: Fitted, covariance: Covariance, estimates: Estimates, log_weight: Floats) -> pl.DataFrame:
    """It has a few more columns than the table, for the findings to read."""
    n, centered = fitted.solution.n, fitted.design.spec.intercept
    absorbed = fitted.design.absorb is not None
    f_value, f_p_value = wald_test(fitted, covariance)
    deviance = n * (np.log(2 * np.pi * fitted.ss_res / n) + 1) - log_weight
    missing = np.full(fitted.size, np.nan)
    numbers = {
        "n": n,
        "rank": fitted.rank,
        "n_coefficients": fitted.n_coefficients,
        "r2": fitted.r2,
        "adj_r2": 1 - fitted.ss_res / fitted.ss_tot * (n - centered) / fitted.df_resid,
        "ss_tot": fitted.ss_tot,
        "ss_res": fitted.ss_res,
        "sigma": fitted.sigma,
        "intercept": estimates.estimate[0] if fitted.design.has_intercept else missing,
        "slope": estimates.estimate[1] if fitted.n_terms == 1 else missing,
        "se_df": covariance.df,
        "within_r2": fitted.ss_model / (fitted.ss_model + fitted.ss_res) if absorbed else missing,
        "n_clusters": missing if covariance.n_cells is None else covariance.n_cells,
        "f_value": f_value,
        "f_p_value": f_p_value,
        "aic": deviance + 2 * fitted.n_coefficients,
        "bic": deviance + np.log(n) * fitted.n_coefficients,
    }
    table = pl.DataFrame({name: defined(values) for name, values in numbers.items()}).with_columns(
        se_kind=pl.lit(covariance.kind),
        df_resid=fitted.df_resid.astype(np.int64),
        r2_kind=pl.lit("centered" if centered else "uncentered"),
    )
    if not isinstance(fitted, PooledFit):
        return table
    table = table.with_columns(
        pooled=fitted.pooling.pooled, pool_size=fitted.pool_slopes.n_groups.max(axis=0)
    )
    return table.with_columns(se_kind=pl.when("pooled").then(pl.lit("pooled")).otherwise("se_kind"))
