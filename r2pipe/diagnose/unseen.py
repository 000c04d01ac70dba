"""How the fit does on rows that it has not seen: each row left out in turn, and the holdout."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rule import UNPOOLED, Measures, Rule, binomial_test, f_test, value
from r2pipe.diagnose.wording import count, number, percent
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.holdout import MISS_RATE


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    residuals, held = evidence.residuals, evidence.holdout
    press = np.where(residuals.n_isolated == 0, residuals.press * fitted.ss_res, np.nan)
    return {
        "loo_r2": 1 - press / fitted.ss_tot,
        "loo_rmse": np.sqrt(press / fitted.solution.weight),
        "holdout_n": held.n,
        "holdout_r2": np.where(held.high > held.low, 1 - held.ss_res / held.ss_tot, np.nan),
        "holdout_rmse": np.sqrt(held.ss_res / held.weight),
        "holdout_vs_naive": np.sqrt(held.ss_res / held.ss_naive),
        "holdout_coverage": held.n_covered / held.n,
        "holdout_misses": held.n_missed,
        # How many times larger the errors are than the training fit expected.
        "holdout_excess": np.sqrt(held.standard_square / held.n) / held.training_sigma,
        "training_df": held.training_df,
        "training_estimate": held.training_slopes,
    }


POOR_HOLDOUT = Rule(
    code="poor_holdout",
    value=col("holdout_excess"),
    threshold=1.5,
    also=col("holdout_misses") > 0,
    # Heavy tails pass the F test with one large error, so the misses must also be too many.
    p_value=pl.max_horizontal(
        f_test(value**2, col("holdout_n"), col("training_df")),
        binomial_test(col("holdout_misses"), col("holdout_n"), MISS_RATE),
    ),
    undermines=(col("training_estimate") - col("estimate")).abs() > 0.2 * col("estimate").abs(),
    evidence=pl.format(
        "On {} held-out rows the errors are {} times what the other rows led one to expect, and the "
        "prediction intervals cover {} of them.",
        "holdout_n",
        number(value),
        percent(col("holdout_coverage")),
    ),
)

OVERFIT = Rule(
    code="overfit",
    value=col("r2") - col("loo_r2"),
    threshold=0.2,
    # Without the row count, this would punish sound models of low R².
    also=(col("rank") >= 2) & (col("n") < 8 * col("rank")) & UNPOOLED,
    # Two or three terms with four rows each flatter R², but are an ordinary model.
    warning=(col("rank") > 3) | (col("n") < 4 * col("rank")),
    evidence=pl.format(
        "With {} terms on {} rows R² is {}, but it is {} on rows that the fit has not seen.",
        count(col("rank")),
        count(col("n")),
        number(col("r2")),
        number(col("loo_r2")),
    ),
)

RULES = (POOR_HOLDOUT, OVERFIT)
