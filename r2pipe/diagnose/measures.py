"""What the checks measure in each fitted group, from the sums of the passes. NaN means that it could not."""

import numpy as np

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import ResidualSums
from r2pipe.passes.holdout import HoldoutSums
from r2pipe.passes.serial import SerialSums

# With less of f² than this left after the terms, as for one binary term, there is no curve to test.
MIN_CURVATURE = 1e-7
# Fitted values whose steps vary by less than this share move in a straight line: there is no slope to take.
MIN_STEP_VARIATION = 1e-9


def of_residuals(fitted: Fitted, sums: ResidualSums) -> dict[str, Floats]:
    n, noisy = fitted.solution.n, fitted.ss_res > 0
    curvature = sums.curve_square - fitted.base_leverage - (np.atleast_2d(sums.curve_terms) ** 2).sum(axis=0)
    curved = noisy & (curvature > MIN_CURVATURE * sums.curve_square) & (fitted.df_resid > 1)

    spread_variance = sums.spread_square - 1 / n
    fitted_variance = sums.fitted_square - sums.fitted_sum**2 / n
    covariance = sums.spread_fitted - sums.fitted_sum / n
    uneven = noisy & (spread_variance > MIN_CURVATURE * sums.spread_square)

    press = np.where(sums.n_isolated == 0, sums.press * fitted.ss_res, np.nan)
    return {
        "loo_r2": 1 - press / fitted.ss_tot,
        "loo_rmse": np.sqrt(press / fitted.solution.weight),
        "max_leverage": np.where(
            fitted.design.spec.diagnostics & (sums.n_isolated > 0), 1.0, sums.max_leverage
        ),
        "max_cooks_d": np.where(noisy, sums.influence * fitted.df_resid / fitted.n_coefficients, np.nan),
        "n_isolated": sums.n_isolated,
        "curve_share": np.where(curved, np.minimum(sums.curve_residual**2 / curvature, 1), np.nan),
        "spread_share": np.where(uneven, covariance**2 / (spread_variance * fitted_variance), np.nan),
    }


def of_time_order(fitted: Fitted, sums: SerialSums) -> dict[str, Floats]:
    steps = sums.n_times - 1
    f_variation = sums.f_square - sums.f_sum**2 / steps
    e_variation = sums.e_square - sums.e_sum**2 / steps
    covariation = sums.f_e - sums.f_sum * sums.e_sum / steps
    testable = (steps > 2) & (f_variation > MIN_STEP_VARIATION * sums.f_square)
    # y's step is f's plus e's, so its slope on f's step is 1 plus e's.
    excess = np.where(testable & (not fitted.design.only_time), covariation / f_variation, np.nan)
    unexplained = np.maximum(e_variation - excess * covariation, 0)
    # Averaged by time, the residuals can be round-off although the rows' are not.
    noisy = sums.residual_square > MIN_STEP_VARIATION / fitted.solution.n
    return {
        "n_times": sums.n_times,
        "durbin_watson": np.where(noisy, sums.step_square / sums.residual_square, np.nan),
        "step_slope": 1 + excess,
        "step_slope_error": np.sqrt(unexplained / (steps - 2) / f_variation),
    }


def of_holdout(sums: HoldoutSums) -> dict[str, Floats]:
    return {
        "holdout_n": sums.n,
        "holdout_r2": 1 - sums.ss_res / sums.ss_tot,
        "holdout_rmse": np.sqrt(sums.ss_res / sums.weight),
        "holdout_vs_naive": np.full_like(sums.n, np.nan),
        "holdout_coverage": sums.n_covered / sums.n,
        # How many times larger the errors are than the training fit expected.
        "holdout_excess": np.sqrt(sums.standard_square / sums.n) / sums.training_sigma,
        "training_df": sums.training_df,
    }
