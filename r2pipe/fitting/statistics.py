"""The summary statistics: one row per fitted group."""

import math
from collections.abc import Mapping

import polars as pl
from polars import col

from r2pipe.fitting.arrays import Floats, defined, f_tail
from r2pipe.fitting.coefficients import wald_f
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.residuals import Residuals

_DEVIANCE = col("n") * ((2 * math.pi * col("ss_res") / col("n")).log() + 1) - col("log_weight")
_RATIOS = {
    "r2": col("ss_model") / col("ss_tot"),
    "adj_r2": 1 - col("ss_res") / col("ss_tot") * (col("df_resid") + col("rank")) / col("df_resid"),
    "aic": _DEVIANCE + 2 * col("n_coefficients"),
    "bic": _DEVIANCE + col("n").log() * col("n_coefficients"),
    "loo_r2": 1 - col("press") / col("ss_tot"),
    "loo_rmse": (col("press") / col("weight")).sqrt(),
}


def statistics(
    fitted: Fitted, coefficients: pl.DataFrame, residuals: Residuals, measures: Mapping[str, Floats]
) -> pl.DataFrame:
    """The summary's statistics, with the measures that findings and the guard read."""
    design, sandwich = fitted.design, residuals.sandwich
    f_value = (
        fitted.ss_model / fitted.rank / fitted.sigma**2 if sandwich is None else wald_f(fitted, sandwich)
    )
    f_value[fitted.ss_res == 0] = math.nan
    numbers = {
        "n": fitted.solution.n,
        "weight": fitted.solution.weight,
        "rank": fitted.rank,
        "n_coefficients": fitted.n_coefficients,
        "df_resid": fitted.df_resid,
        "ss_model": fitted.ss_model,
        "ss_res": fitted.ss_res,
        "ss_tot": fitted.ss_model + fitted.ss_res,
        "sigma": fitted.sigma,
        "f_value": f_value,
        "f_p_value": f_tail(f_value, fitted.rank, fitted.df_resid),
        **measures,
    }
    terms, intercept = len(design.predictors), design.spec.intercept
    estimates, missing = coefficients["estimate"], pl.lit(None, pl.Float64)
    return residuals.measures.hstack(
        [defined(values).alias(name) for name, values in numbers.items()]
    ).with_columns(
        col("df_resid", "holdout_n").cast(pl.Int64),
        r2_kind=pl.lit("centered" if intercept else "uncentered"),
        intercept=estimates.gather_every(terms + 1) if intercept else missing,
        slope=estimates.gather_every(1 + intercept, int(intercept)) if terms == 1 else missing,
        **{name: pl.when(ratio.is_finite()).then(ratio) for name, ratio in _RATIOS.items()},
    )
