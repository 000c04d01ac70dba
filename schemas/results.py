"""The result tables: the one definition of each column, its comment and its invariants.

Group columns come first in every table and differ by regression, so they are not declared here.
"""

import polars as pl
from polars import col

from r2pipe.schemas.scoring import LevelScoring, Scoring
from r2pipe.schemas.table import Table, optional, required

FIT_STATUSES = ("ok", "too_few_rows", "constant_outcome", "no_usable_predictor", "numeric_failure")
SE_KINDS = ("time_blocks", "cluster", "hc3", "hc1", "classical", "pooled")
VERDICTS = ("clear", "unclear", "suspect")

# A group column with one of these names gets the suffix `_key`. The list is frozen: a result column
# that is not in it gives way to a key of its name instead, and gets the suffix `_result`.
RESERVED_NAMES = frozenset(
    """
    run_id fit_status fit_reason n_obs n_dropped df_resid r2 r2_kind adj_r2 ss_tot ss_res sigma intercept
    slope f_value f_p_value aic bic loo_r2 loo_rmse holdout_n holdout_r2 holdout_rmse holdout_coverage
    durbin_watson max_leverage max_cooks_d n_warnings term estimate std_error t_value p_value q_value
    conf_low conf_high vif aliased role min_value max_value guard_low guard_high code severity value
    threshold message rmse mae bias model comparable ranked_by best change estimate_before estimate_after z_value
    """.split()  # noqa: SIM905
)

_INSIDE_INTERVAL = {"the estimate inside its interval": col("estimate").is_between("conf_low", "conf_high")}


class Summary(Table):
    """One row per group in the input, fitted or not."""

    fit_status: str = required(f"One of {', '.join(FIT_STATUSES)}.")
    fit_reason: str = optional("Why the group was not fitted.")
    n_obs: int = required("Usable rows.")
    n_dropped: int = required("Rows left out for a NULL, NaN or infinite value, or a weight of zero.")
    df_resid: int = optional("Rows less estimated coefficients.")
    r2: float = optional("1 - ss_res / ss_tot: how tightly the model fits these rows. It shows no cause.")
    r2_kind: str = optional("centered, or uncentered for a model without an intercept.")
    adj_r2: float = optional("R² with a penalty for each term.")
    ss_tot: float = optional("Total sum of squares of the outcome.")
    ss_res: float = optional("Residual sum of squares.")
    sigma: float = optional("Residual standard deviation.")
    intercept: float = optional("The fitted value where every term is 0.")
    slope: float = optional("The coefficient, in a model of one term.")
    f_value: float = optional("F statistic of all terms together; Wald's, with robust errors.")
    f_p_value: float = optional("p-value of f_value.")
    aic: float = optional("Akaike's information criterion; comparable only on the same rows and outcome.")
    bic: float = optional("The Bayesian information criterion.")
    loo_r2: float = optional("R² when each row is predicted from all the others. It can be negative.")
    loo_rmse: float = optional("Root mean squared leave-one-out error.")
    holdout_n: int = optional("Held-out rows that a fit on the other rows predicted.")
    holdout_r2: float = optional("R² on the held-out rows, against the mean of the other rows.")
    holdout_rmse: float = optional("Root mean squared error on the held-out rows.")
    holdout_coverage: float = optional("Share of held-out rows inside their prediction interval.")
    durbin_watson: float = optional("Serial correlation of the residuals: 2 is none, below 2 is positive.")
    max_leverage: float = optional("The largest leverage of a row, from 0 to 1.")
    max_cooks_d: float = optional("The largest Cook's distance of a row whose leverage is below 1.")
    n_warnings: int = optional("The group's findings of severity warning; NULL without diagnostics.")
    se_kind: str = optional(f"How the standard errors were found: {', '.join(SE_KINDS)}.")
    se_df: float = optional("The degrees of freedom of the t distribution behind p-values and intervals.")
    holdout_vs_naive: float = optional(
        "holdout_rmse over that of repeating the last value; below 1 is better."
    )
    within_r2: float = optional(
        "With absorb: the share of the variation within levels that the terms account for."
    )
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        ok = col("fit_status") == "ok"
        always = ("fit_status", "fit_reason", "n_obs", "n_dropped", "run_id")
        statistics = [name for name in cls.__fields__ if name not in always]
        # Slopes that lean on other groups can fit worse than a flat line, and need no row to spare.
        pooled = col("se_kind").eq_missing("pooled")
        shares = ("f_p_value", "holdout_coverage", "max_leverage")
        return {
            "a known status": col("fit_status").is_in(FIT_STATUSES),
            "a reason exactly when not ok": ok == col("fit_reason").is_null(),
            "no statistics unless ok": ok | pl.all_horizontal(col(statistics).is_null()),
            "an ok group has an R²": ~ok | pooled | col("r2").is_not_null(),
            "R² within 0 to 1": (col("r2") <= 1) & (pooled | (col("r2") >= 0)),
            "shares within 0 to 1": pl.all_horizontal(col(shares).is_between(0, 1)),
            "ss_res within 0 to ss_tot": (col("ss_res") >= 0) & (pooled | (col("ss_res") <= col("ss_tot"))),
            "a residual degree of freedom": col("df_resid").is_between(1 - pooled.cast(int), "n_obs"),
        }


class Coefficients(Table):
    """One row per fitted group and term."""

    _unique = ("term",)

    term: str = required("The term, or (intercept).")
    estimate: float = optional("The change in the outcome that goes with one more of the term.")
    std_error: float = optional("Standard error of the estimate.")
    t_value: float = optional("estimate / std_error.")
    p_value: float = optional("Two-sided p-value against a coefficient of 0.")
    q_value: float = optional("The p-value adjusted across groups, by Benjamini and Hochberg's method.")
    conf_low: float = optional("Lower end of the confidence interval.")
    conf_high: float = optional("Upper end of the confidence interval.")
    vif: float = optional("Variance inflation factor: 1 when the other terms say nothing about this one.")
    aliased: bool = required("The term is constant here, or a combination of earlier terms.")
    verdict: str = optional(
        "suspect if a finding undermines the term, else clear if q_value < 0.05, else unclear."
    )
    own_estimate: float = optional("With pool: the estimate from this group's rows alone.")
    own_share: float = optional("With pool: how much the group's own rows count, from 0 to 1.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {
            "no estimate of an aliased term": ~col("aliased") | col("estimate").is_null(),
            **_INSIDE_INTERVAL,
            "a known verdict": col("verdict").is_in(VERDICTS),
            "own_share within 0 to 1": col("own_share").is_between(0, 1),
            "0 ≤ p ≤ q ≤ 1": col("p_value").is_between(0, "q_value") & (col("q_value") <= 1),
        }


class Ranges(Table):
    """One row per fitted group and term: the values that the model has seen."""

    _unique = ("term", "role")

    term: str = required("The term or column. Dates count in days since 1970-01-01.")
    role: str = required("predictor, outcome, time, or input for a raw column behind an expression.")
    min_value: float = optional("The smallest value in the fitted rows.")
    max_value: float = optional("The largest value in the fitted rows.")
    guard_low: float = optional("Predictions are refused below this, apart from stray training values.")
    guard_high: float = optional("Predictions are refused above this, apart from stray training values.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {
            "min ≤ max": col("min_value") <= col("max_value"),
            "guard_low ≤ guard_high": col("guard_low") <= col("guard_high"),
            "a guard exactly for predictors": (col("role") == "predictor") == col("guard_low").is_not_null(),
        }


class Findings(Table):
    """One row per group and finding: what to know before trusting its fit."""

    _unique = ("code", "term")

    code: str = required("The rule that fired.")
    severity: str = required("warning or info.")
    term: str = optional("The term concerned, if it is one term.")
    value: float = optional("What the rule measured.")
    threshold: float = optional("The value at which the rule fires.")
    message: str = required("The evidence, and what to do next.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {"a known severity": col("severity").is_in(("warning", "info"))}


class Effects(Table):
    """With absorb, one row per fitted group and level."""

    _unique = ("level",)

    level: str = required("The absorbed level, as text.")
    estimate: float = optional("Its intercept: the fitted value there when every term is 0.")
    n_obs: int = required("Its usable rows.")
    run_id: str = required("The run that wrote this row.")


class Pools(Table):
    """With pool, one row per pool and term."""

    _unique = ("term",)

    term: str = required("The term.")
    n_groups: int = required("The pool's groups in which the term varies.")
    estimate: float = optional("The mean slope; NULL if the pool is too small to learn from.")
    std_error: float = optional("Standard error of the mean slope.")
    conf_low: float = optional("Lower end of its confidence interval.")
    conf_high: float = optional("Upper end of its confidence interval.")
    spread: float = optional("The standard deviation of the true slopes between the groups.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {**_INSIDE_INTERVAL, "no negative spread": col("spread") >= 0}


class Windows(Table):
    """With window, one row per fitted group, window and term."""

    _unique = ("window_end", "term")
    _any_type = ("window_start", "window_end")  # They have the type of the time.

    window_start: float = required("The first time in the window.")
    window_end: float = required("The last time that the window covers.")
    n_obs: int = required("The group's usable rows in the window.")
    r2: float = optional("R² of the fit on those rows.")
    term: str = required("The term, or (intercept).")
    estimate: float = optional("Its coefficient on those rows.")
    std_error: float = optional("Standard error of the estimate.")
    conf_low: float = optional("Lower end of the confidence interval.")
    conf_high: float = optional("Upper end of the confidence interval.")
    run_id: str = required("The run that wrote this row.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {**_INSIDE_INTERVAL, "R² within 0 to 1": col("r2").is_between(0, 1)}


class Comparison(Table):
    """One row per group and model."""

    _unique = ("model",)

    model: str = required("The model's name.")
    n_obs: int = optional("Usable rows.")
    r2: float = optional("As in the summary. It never decides.")
    adj_r2: float = optional("As in the summary.")
    aic: float = optional("As in the summary.")
    loo_r2: float = optional("As in the summary.")
    loo_rmse: float = optional("As in the summary.")
    holdout_r2: float = optional("As in the summary.")
    holdout_rmse: float = optional("As in the summary.")
    comparable: bool = required("Every model was fitted on the same rows, and has an out-of-sample error.")
    ranked_by: str = optional("The error that decides.")
    best: bool = required("This model has the group's lowest error.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {"no winner unless comparable": col("comparable") | ~col("best")}


# By the suffix that each has in the database.
RESULT_TABLES: dict[str, type[Table]] = {
    "summary": Summary,
    "coefficients": Coefficients,
    "ranges": Ranges,
    "findings": Findings,
    "model": Scoring,
    "effects": Effects,
    "pools": Pools,
    "windows": Windows,
    "level_model": LevelScoring,
}
