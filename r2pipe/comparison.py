"""Compares models of one outcome, and runs of one model."""

import re
from collections.abc import Mapping, Sequence

import polars as pl
from polars import col

from r2pipe.columns import fold
from r2pipe.design import Term
from r2pipe.errors import UsageError
from r2pipe.results import Results
from r2pipe.schemas.results import Changes, Comparison

# Two sums over the same rows differ by far less than this.
SAME = 1e-9


def compare(models: Mapping[str, Results]) -> pl.DataFrame:
    """One row per group and model. The best has the lowest error on rows that it was not fitted on.

    That is the holdout error where all models held out the same rows, and else the leave-one-out error.
    Plain R² never decides, since adding any term raises it.
    """
    if not isinstance(models, Mapping) or sum(isinstance(each, Results) for each in models.values()) < max(
        len(models), 2
    ):
        raise UsageError('Give two or more models by name, as in compare({"small": a, "large": b}).')
    models = {str(name): model for name, model in models.items()}
    (first_name, first), *others = models.items()
    for name, model in others:
        _require_same_outcome(first_name, first, name, model)
        if _by(model) != _by(first):
            raise UsageError(
                f'"{first_name}" and "{name}" have different groups. Fit both with the same by, in the '
                "same order."
            )
    if unchecked := [name for name, model in models.items() if not model.design.spec.diagnostics]:
        raise UsageError(f'"{unchecked[0]}" has no out-of-sample error to rank by. Fit it with diagnostics.')

    keys = _positions(first)
    rows = pl.concat(_with_common_keys([_measures(name, model) for name, model in models.items()], keys))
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
    one_holdout = len({(m.design.spec.holdout, fold(m.design.spec.time or "")) for m in models.values()}) == 1
    by_holdout = agree("holdout_n", 0) & agree("held_spread", 1e-6) & one_holdout
    error = pl.when("by_holdout").then("holdout_rmse").otherwise("loo_rmse")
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
    return Comparison.conform(rows, _named_keys(rows, first))


def diff(before: Results, after: Results) -> pl.DataFrame:
    """Groups and terms that came or went, and coefficients that moved by more than their errors allow."""
    _require_same_outcome(f"run {before.run_id}", before, f"run {after.run_id}", after)
    if _by(before) != _by(after):
        raise UsageError(
            f"The runs have different groups (by {list(before.design.spec.by)}, then by "
            f"{list(after.design.spec.by)}), so no coefficient has a counterpart."
        )
    keys = _positions(after)
    old, new = _with_common_keys([_positional(run.coefficients, run) for run in (before, after)], keys)
    both = old.join(
        new, on=["group", *keys, "term"], how="full", nulls_equal=True, coalesce=True, suffix="_after"
    )

    def absent(suffix: str) -> pl.Expr:
        return col(f"run_id{suffix}").is_null().all().over("group", *keys)

    def half_width(suffix: str) -> pl.Expr:
        return ((col(f"conf_high{suffix}") - col(f"conf_low{suffix}")) / 2).fill_null(0)

    step = col("estimate_after") - col("estimate")
    allowed = (half_width("") ** 2 + half_width("_after") ** 2).sqrt() + SAME * col("estimate").abs()
    z_value = step / (col("std_error") ** 2 + col("std_error_after") ** 2).sqrt()
    whole_group = col("change").str.starts_with("group")
    changes = (
        both.with_columns(
            change=pl.when(absent(""))
            .then(pl.lit("group_added"))
            .when(absent("_after"))
            .then(pl.lit("group_removed"))
            .when(col("estimate").is_null() & col("estimate_after").is_not_null())
            .then(pl.lit("term_added"))
            .when(col("estimate").is_not_null() & col("estimate_after").is_null())
            .then(pl.lit("term_removed"))
            .when(col("term").is_in(_rebased(before, after)))
            .then(pl.lit("rebased"))
            .when(step.abs() > allowed)
            .then(pl.lit("moved")),
            estimate_before="estimate",
            z_value=pl.when(z_value.is_finite()).then(z_value),
        )
        .drop_nulls("change")
        .with_columns(pl.when(~whole_group).then(col("term", "estimate_before", "estimate_after")))
        .unique(["group", *keys, "term"])
        .sort(*keys, "term", nulls_last=True)
    )
    return Changes.conform(changes, _named_keys(changes, after))


def _rebased(before: Results, after: Results) -> list[str]:
    """The terms that are measured from another reference level than they were, and so cannot be compared."""
    references = {fold(category.name): category.reference for category in before.design.categories}
    changed = [c for c in after.design.categories if references.get(fold(c.name), c.reference) != c.reference]
    return ["(intercept)"] * bool(changed) + [term.name for category in changed for term in category.dummies]


def _by(model: Results) -> list[str]:
    return [fold(name) for name in model.design.spec.by]


def _formula(term: Term) -> str:
    """A term's SQL with its columns' names for their aliases, which differ between models."""
    names = {column.alias: fold(column.name) for column in term.columns}
    return re.sub(r"\bc\d+\b", lambda alias: names.get(alias[0], alias[0]), term.sql)


def _require_same_outcome(name: str, model: Results, other_name: str, other: Results) -> None:
    one, two = model.design.outcome, other.design.outcome
    if fold(one.name) != fold(two.name) and _formula(one) != _formula(two):
        raise UsageError(
            f'"{name}" fits {one.name} and "{other_name}" fits {two.name}. R² and errors are measured '
            "against "
            "each outcome's own spread, so they say nothing across outcomes. To compare, predict the same "
            "quantity with each (pred_original undoes a logarithm) and pass both to evaluate."
        )


def _positions(model: Results) -> list[str]:
    return [f"g{i}" for i in range(len(model.design.keys))]


def _positional(table: pl.DataFrame, model: Results) -> pl.DataFrame:
    """The table with keys g0, g1 and so on, and a constant `group` that serves when there are none."""
    count = len(model.design.keys)
    keys = [column.alias(position) for column, position in zip(table, _positions(model), strict=False)]
    return pl.DataFrame([*keys, *table.get_columns()[count:]]).with_columns(group=0)


def _with_common_keys(tables: Sequence[pl.DataFrame], keys: Sequence[str]) -> list[pl.DataFrame]:
    """A key whose type differs between the tables becomes the wider number, or else text."""
    common: dict[str, pl.DataType] = {}
    for key in keys:
        if len(dtypes := {table[key].dtype for table in tables}) > 1:
            widest = (
                pl.concat([table.select(key).clear() for table in tables], how="vertical_relaxed")
                if all(d.is_numeric() for d in dtypes)
                else None
            )
            common[key] = pl.String() if widest is None else widest[key].dtype
    return [table.cast(common) for table in tables]  # type: ignore[arg-type]


def _named_keys(table: pl.DataFrame, model: Results) -> list[pl.Series]:
    return [
        table[position].alias(name)
        for position, name in zip(_positions(model), model.design.key_names, strict=True)
    ]


def _measures(name: str, model: Results) -> pl.DataFrame:
    """The summary, with enough about the outcome to tell whether two models saw the same rows."""
    y = len(model.design.predictors)
    outcome = model.scoring.select("mean_weight", "outcome_mean", col("low", "high").list.get(y))
    return (
        _positional(model.summary, model)
        .hstack(outcome)
        .with_columns(
            model=pl.lit(name),
            raw_square=col("ss_tot") + col("mean_weight") * col("n_obs") * col("outcome_mean") ** 2,
            held_spread=(col("holdout_rmse") ** 2 / (1 - col("holdout_r2"))).fill_nan(None),
        )
    )
