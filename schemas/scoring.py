"""What scoring reads, and what `evaluate` returns."""

import polars as pl
from polars import col

from r2pipe.schemas.table import Table, optional, required


class Scoring(Table):
    """What scoring needs, one row per group. Its layout is internal."""

    # Users' views of predict_sql read these columns, so none is ever renamed.
    fit_status: str = required("As in the summary.")
    center: list[float] = optional("The point that the terms and the outcome are measured from.")
    factor: list[float] = optional("The strict lower triangle that decorrelates them, row by row.")
    remainder: list[float] = optional("The mean of each decorrelated coordinate.")
    scale: list[float] = optional("What gives each coordinate unit length; 0 for an aliased term.")
    slack: list[float] = optional("The alias tolerance: how far from 0 an aliased coordinate may be.")
    low: list[float] = optional("The minimum of each term and raw input, stray values aside.")
    high: list[float] = optional("The maximum of each term and raw input, stray values aside.")
    guard_low: list[float] = optional("The lowest value of each term to accept.")
    guard_high: list[float] = optional("The highest value of each term to accept.")
    seen: list[float] = optional("1 for each category level that the group has.")
    lone: list[float] = optional("The unit leverage of each isolated training row.")
    base_leverage: float = optional("The leverage of the mean row.")
    leverage_limit: float = optional("The largest unit leverage to accept.")
    mean_weight: float = optional("The weight of a new row that brings none.")
    outcome_mean: float = optional("The mean outcome; 0 without an intercept.")
    half_width: float = optional("The t quantile times sigma.")
    sigma: float = optional("The standard deviation of the error of a row of weight 1.")
    smearing: float = optional("Duan's correction, when the outcome is a logarithm.")
    strays: list[float] = optional("The ranges of each term's stray values, below and above; empty if none.")
    usual_center: list[float] = optional("With stray values: `center` for the other rows.")
    usual_factor: list[float] = optional("With stray values: `factor` for the other rows.")
    usual_remainder: list[float] = optional("With stray values: `remainder` for the other rows.")
    usual_scale: list[float] = optional("With stray values: `scale` for the other rows.")
    usual_base_leverage: float = optional("With stray values: `base_leverage` for the other rows.")
    signature: str = required("Identifies the scoring query that this row suits.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        ok = col("fit_status") == "ok"
        guard = pl.all_horizontal(col("factor", "guard_low", "guard_high", "half_width").is_not_null())
        return {"a guard exactly when ok": ok == guard}


class LevelScoring(Table):
    """What scoring needs of each absorbed level, which is its last key. Its layout is internal."""

    center: list[float] = required("The point that the level's terms and outcome are measured from.")
    remainder: list[float] = required("The level's mean less that point.")
    base_leverage: float = required("The leverage of the level's mean row.")
    run_id: str = required("The run that wrote this row.")


class Evaluation(Table):
    """One row per group: how well predictions match actual values. Sums and means are weighted."""

    n_obs: int = required("Rows with both values.")
    n_dropped: int = required(
        "Rows where either value is NULL, NaN or infinite, or the weight is not positive."
    )
    ss_tot: float = optional("Sum of squares of the actual values around their mean.")
    ss_res: float = optional("Sum of squared errors.")
    r2: float = optional("1 - ss_res / ss_tot. It can be negative, and is NULL for a constant outcome.")
    rmse: float = optional("Root mean squared error.")
    mae: float = optional("Mean absolute error.")
    bias: float = optional("Mean of predicted less actual.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {"R² at most 1": col("r2") <= 1, "no negative error": col("ss_res") >= 0}
