"""The residual pass: leave-one-out error, influence, shape, spread and robust errors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.fitting.arrays import Floats, defined, from_lists, nulls
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.scan import Scanner, all_pairs, floats, require_same_rows, spread_over, symmetric

# Leverage is good to about 1e-11, so above this a row is fitted exactly, whatever its outcome.
LONE_LEVERAGE = 1 - 1e-8
# With less of f² than this left after the terms, as for one binary term, there is no curve to test.
MIN_CURVATURE = 1e-7

CHECKS = ("press", "max_leverage", "max_cooks_d", "n_lone", "curve_share", "spread_share", "max_reach")


@dataclass(frozen=True)
class Residuals:
    """`measures` has CHECKS, `smearing` and `lone`, all NULL where their part of the pass did not run."""

    measures: pl.DataFrame
    sandwich: Floats | None  # (1 + terms, 1 + terms, groups): the robust covariance of (mean, effects)


def residual_pass(scanner: Scanner, fitted: Fitted) -> Residuals:
    design, spec = fitted.design, fitted.design.spec
    measures = dict.fromkeys([*CHECKS, "smearing"], nulls(fitted.size))
    measures["lone"] = nulls(fitted.size, pl.List(pl.Float64))
    robust, logarithm = spec.se != "classical", design.outcome.form == "log"
    if not fitted.size or not (spec.diagnostics or robust or logarithm):
        return Residuals(pl.DataFrame(measures), None)

    progress.announce("Checking the residuals")
    found = scanner.over(
        "residuals",
        fitted.solution,
        {"scale": fitted.scale, "direction": fitted.direction, "base_leverage": fitted.base_leverage},
        checks=spec.diagnostics,
        lone_leverage=LONE_LEVERAGE,
        predictor_pairs=all_pairs(len(fitted.effects)),
    )
    require_same_rows(floats(found["n"]), fitted.solution.n)
    if spec.diagnostics:
        checks = _checks(found, fitted)
        measures |= {name: defined(values) for name, values in checks.items()}
        if checks["n_lone"].any():
            measures["lone"] = _lone_rows(scanner, fitted, checks["n_lone"])
    if logarithm:
        measures["smearing"] = defined(floats(found["smearing"]) / fitted.solution.weight)
    return Residuals(pl.DataFrame(measures), _sandwich(found, fitted) if robust else None)


def _checks(found: pl.DataFrame, fitted: Fitted) -> dict[str, Floats]:
    sums = {column.name: floats(column) for column in found if column.dtype.is_numeric()}
    n, noisy = fitted.solution.n, fitted.ss_res > 0
    n_lone = n - sums["n_predictable"]

    explained = (from_lists(found["curve_terms"], len(fitted.effects)) ** 2).sum(axis=0)
    curvature = sums["curve_square"] - fitted.base_leverage - explained
    curved = noisy & (curvature > MIN_CURVATURE * sums["curve_square"]) & (fitted.df_resid > 1)

    # Without weights, f has mean 0 and unit length already.
    fitted_sum, fitted_square = sums.get("fitted_sum", 0.0), sums.get("fitted_square", 1.0)
    spread_variance = sums["spread_square"] - 1 / n
    covariance = sums["spread_fitted"] - fitted_sum / n
    uneven = noisy & (spread_variance > MIN_CURVATURE * sums["spread_square"])

    return {
        "press": np.where(n_lone == 0, sums["press"] * fitted.ss_res, np.nan),
        "max_leverage": np.where(n_lone == 0, sums.get("max_leverage", sums["max_reach"]), 1.0),
        "max_cooks_d": np.where(noisy, sums["influence"] * fitted.df_resid / fitted.n_coefficients, np.nan),
        "n_lone": n_lone,
        "curve_share": np.where(curved, np.minimum(sums["curve_residual"] ** 2 / curvature, 1), np.nan),
        "spread_share": np.where(
            uneven, covariance**2 / (spread_variance * (fitted_square - fitted_sum**2 / n)), np.nan
        ),
        "max_reach": sums["max_reach"],
    }


def _lone_rows(scanner: Scanner, fitted: Fitted, n_lone: Floats) -> pl.Series:
    groups = np.flatnonzero(n_lone)
    found = scanner.take(groups).over(
        "lone_rows",
        fitted.solution.take(groups),
        {"scale": fitted.scale[:, groups], "base_leverage": fitted.base_leverage[groups]},
        lone_leverage=LONE_LEVERAGE,
    )
    return spread_over(found, groups, fitted.size)["lone"].list.sort()


def _sandwich(found: pl.DataFrame, fitted: Fitted) -> Floats:
    terms, n = len(fitted.effects), fitted.solution.n
    sums = from_lists(found["sandwich"], terms + len(all_pairs(terms)))
    middle = symmetric(np.vstack([floats(found["sandwich_total"]), sums]), terms + 1, all_pairs(terms + 1))
    middle[0] *= fitted.base_leverage
    middle[:, 0] *= fitted.base_leverage
    if fitted.design.spec.se == "hc1":
        correction = n / fitted.df_resid
    else:
        # HC3 divides by 1 - leverage, so it is undefined with a row of leverage 1.
        correction = np.where(floats(found["n_sandwich"]) == n, 1.0, np.nan)
    return middle * (correction * fitted.ss_res)
