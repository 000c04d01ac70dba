"""Compares models of one outcome."""

from collections.abc import Mapping

import polars as pl
from polars import col

from r2pipe.aligning import (
    SAME,
    folded_by,
    named_keys,
    positions,
    require_same_outcome,
    with_common_keys,
)
from r2pipe.columns import fold
from r2pipe.errors import UsageError
from r2pipe.results import Results
from r2pipe.schemas.results import Comparison
from r2pipe.terms.design import Design


def compare(models: Mapping[str, Results]) -> pl.DataFrame:
    """One row per group and model. The best has the lowest error on rows that it was not fitted on.

    That is the holdout error where all models held out the same rows, and else the leave-one-out error.
    A pooled model is ranked by the holdout alone. Plain R² never decides, since adding any term raises it.
    """
    if not isinstance(models, Mapping) or sum(isinstance(each, Results) for each in models.values()) < max(
        len(models), 2
    ):
        raise UsageError('Give two or more models by name, as in compare({"small": a, "large": b}).')
    models = {str(name): model for name, model in models.items()}
    (first_name, first), *others = models.items()
    for name, model in others:
        require_same_outcome(first_name, first, name, model)
        if folded_by(model) != folded_by(first):
            raise UsageError(
                f'"{first_name}" and "{name}" have different groups. Fit both with the same by, in the '
                "same order."
            )
    if unchecked := [name for name, model in models.items() if not model.design.spec.diagnostics]:
        raise UsageError(f'"{unchecked[0]}" has no out-of-sample error to rank by. Fit it with diagnostics.')

    holdouts = {_holdout(model.design) for model in models.values()}
    one_holdout = len(holdouts) == 1 and None not in holdouts
    # Leaving one row out does not take it out of the pool, so that error would favor a pooled fit.
    pooled = [name for name, model in models.items() if model.design.pool_keys is not None]
    if pooled and not one_holdout:
        raise UsageError(
            f'"{pooled[0]}" is pooled, so only a holdout can rank it. Fit every model with the same time, or '
            "the same holdout."
        )

    keys = positions(first)
    rows = pl.concat(with_common_keys([_measures(name, model) for name, model in models.items()], keys))
    groups = rows.select("group", *keys).unique().sort("group", *keys, nulls_last=True)
    grid = groups.join(pl.DataFrame({"model": list(models)}), how="cross", maintain_order="left_right")
    rows = grid.join(rows, on=["group", *keys, "model"], how="left", nulls_equal=True, maintain_order="left")

    def within_group(value: pl.Expr) -> pl.Expr:
        return value.over("group", *keys)

    def agree(name: str, tolerance: float = SAME) -> pl.Expr:
        close = col(name).max() - col(name).min() <= tolerance * col(name).abs().max()
        return within_group(close & (col(name).null_count() == 0)).fill_null(False)

    same_spread = agree("ss_tot") | within_group(col("r2_kind").n_unique() > 1)
    same_rows = agree("n_obs", 0) & agree("low") & agree("high") & agree("raw_square") & same_spread
    # A single held-out row has no spread to tell it by.
    same_held = agree("held_spread", 1e-6) | within_group(col("held_spread").is_null().all())
    by_holdout = agree("holdout_n", 0) & same_held & one_holdout
    error = pl.when("by_holdout").then("holdout_rmse").when(not pooled).then("loo_rmse")
    # Among equals the simplest wins, and then the first.
    tied = col("comparable") & (error <= within_group(error.min()) * (1 + SAME))
    simplest = tied & (col("df_resid") == within_group(pl.when(tied).then("df_resid").max()))
    rows = (
        rows.with_columns(by_holdout=by_holdout)
        .with_columns(comparable=same_rows & within_group(error.is_not_null().all()))
        .with_columns(best=simplest.fill_null(False))
        .with_columns(
            best=col("best") & within_group(col("best").cum_sum() == 1),
            ranked_by=pl.when("comparable").then(
                pl.when("by_holdout").then(pl.lit("holdout_rmse")).otherwise(pl.lit("loo_rmse"))
            ),
        )
    )
    return Comparison.conform(rows, named_keys(rows, first))


def _holdout(design: Design) -> tuple[object, ...] | None:
    """What decides which rows are held out."""
    if isinstance(design.spec.holdout, str):
        return (design.spec.holdout,)
    return (design.holdout_share, design.time and fold(design.time.name)) if design.holdout_share else None


def _measures(name: str, model: Results) -> pl.DataFrame:
    """The summary, with enough about the outcome to tell whether two models saw the same rows."""
    y = len(model.design.predictors)
    outcome = model.scoring.select("mean_weight", "outcome_mean", col("low", "high").list.get(y))
    return (
        model.positional("summary")
        .hstack(outcome)
        .with_columns(
            group=0,  # It stands for the keys when there are none.
            model=pl.lit(name),
            raw_square=col("ss_tot") + col("mean_weight") * col("n_obs") * col("outcome_mean") ** 2,
            held_spread=(col("holdout_rmse") ** 2 / (1 - col("holdout_r2"))).fill_nan(None),
        )
    )
