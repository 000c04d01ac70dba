"""The other ways to fit every group. Each gives coefficients, standard errors, R² and ranges.

Each returns a frame with the group columns and `first`, the first term's coefficient, for the check that all agree.
"""

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import polars_statistics
import statsmodels.api as sm
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset


def regr(connection, relation, case):
    """DuckDB's own regression aggregates. They take one term only."""
    by = ", ".join(case.by)
    return connection.sql(f"""
        SELECT {by}, regr_slope(y, x0) AS first, regr_intercept(y, x0) AS intercept, regr_r2(y, x0) AS r2,
            regr_count(y, x0) AS n, regr_avgx(y, x0) AS mean_x, regr_sxx(y, x0) AS sxx,
            regr_syy(y, x0) * (1 - r2) / (n - 2) AS variance, sqrt(variance / sxx) AS slope_error,
            sqrt(variance * (1 / n + mean_x * mean_x / sxx)) AS intercept_error,
            min(x0) AS x_low, max(x0) AS x_high, min(y) AS y_low, max(y) AS y_high
        FROM {relation} GROUP BY {by}
    """).pl()


def regr_by_hand(connection, relation, case):
    """The same outputs, worked out by hand from the cheapest of those aggregates."""
    by = ", ".join(case.by)
    return connection.sql(f"""
        WITH sums AS (
            SELECT {by}, regr_count(y, x0) AS n, regr_avgx(y, x0) AS mean_x, regr_avgy(y, x0) AS mean_y,
                regr_sxx(y, x0) AS sxx, regr_sxy(y, x0) AS sxy, regr_syy(y, x0) AS syy,
                min(x0) AS x_low, max(x0) AS x_high, min(y) AS y_low, max(y) AS y_high
            FROM {relation} GROUP BY {by}
        )
        SELECT *, sxy / sxx AS first, mean_y - first * mean_x AS intercept, first * sxy / syy AS r2,
            (syy - first * sxy) / (n - 2) AS variance, sqrt(variance / sxx) AS slope_error,
            sqrt(variance * (1 / n + mean_x * mean_x / sxx)) AS intercept_error
        FROM sums
    """).pl()


def _ranges(case):
    columns = pl.col(*case.x, "y")
    return columns.min().name.suffix("_low"), columns.max().name.suffix("_high")


def with_polars_ds(frame, case):
    report = polars_ds.lin_reg_report(*case.x, target="y", add_bias=True).alias("report")
    fits = frame.lazy().group_by(case.by).agg(report, *_ranges(case))
    return fits.with_columns(first=pl.col("report").list.first().struct["beta"]).collect()


def with_polars_statistics(frame, case):
    fit, terms = polars_statistics.ols("y", *case.x), polars_statistics.ols_summary("y", *case.x)
    fits = frame.lazy().group_by(case.by).agg(*_ranges(case), fit=fit, terms=terms)
    return fits.with_columns(first=pl.col("fit").struct["coefficients"].list.first()).collect()


def statsmodels_group(x, y, checks=False):
    """One group's outputs, with `first` first. `checks` adds what r2pipe's default diagnostics compute."""
    fit = sm.OLS(y, design := np.column_stack([np.ones(len(y)), x])).fit()
    outputs = [
        *fit.params[1:],
        fit.params[0],
        *fit.bse,
        fit.rsquared,
        *x.min(axis=0),
        *x.max(axis=0),
        y.min(),
        y.max(),
    ]
    if checks:
        influence = fit.get_influence()
        outputs += [influence.ess_press, influence.hat_matrix_diag.max(), influence.cooks_distance[0].max()]
        outputs += [linear_reset(fit, power=2, use_f=True).pvalue, het_breuschpagan(fit.resid, design)[1]]
    return outputs


def statsmodels_loop(frame, case, checks=False):
    groups = frame.partition_by(case.by, as_dict=True).items()
    fits = [
        (*key, statsmodels_group(rows[case.x].to_numpy(), rows["y"].to_numpy(), checks)[0])
        for key, rows in groups
    ]
    return pl.DataFrame(fits, schema=[*case.by, "first"], orient="row")


def apply_in_pandas(frame, case, checks=False):
    x = case.x

    def fit_group(rows):
        outputs = statsmodels_group(rows[x].to_numpy(), rows["y"].to_numpy(), checks)
        return pd.DataFrame({"g": [rows["g"].iloc[0]], "first": [outputs[0]], "outputs": [outputs]})

    fits = frame.groupBy("g").applyInPandas(fit_group, "g long, first double, outputs array<double>")
    return pl.DataFrame(fits.toArrow())
