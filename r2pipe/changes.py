"""What changed between two runs of one regression."""

import polars as pl
from polars import col

from r2pipe.aligning import (
    SAME,
    folded_by,
    named_keys,
    positional,
    positions,
    require_same_outcome,
    with_common_keys,
)
from r2pipe.columns import fold
from r2pipe.errors import UsageError
from r2pipe.results import Results
from r2pipe.schemas.runs import Changes


def diff(before: Results, after: Results) -> pl.DataFrame:
    """Groups and terms that came or went, and coefficients that moved by more than their errors allow."""
    require_same_outcome(f"run {before.run_id}", before, f"run {after.run_id}", after)
    if folded_by(before) != folded_by(after):
        raise UsageError(
            f"The runs have different groups (by {list(before.design.spec.by)}, then by "
            f"{list(after.design.spec.by)}), so no coefficient has a counterpart."
        )
    keys = positions(after)
    old, new = with_common_keys([positional(run.coefficients, run) for run in (before, after)], keys)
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
    return Changes.conform(changes, named_keys(changes, after))


def _rebased(before: Results, after: Results) -> list[str]:
    """The terms that are measured from another reference level than they were, and so cannot be compared."""
    references = {fold(category.name): category.reference for category in before.design.categories}
    changed = [c for c in after.design.categories if references.get(fold(c.name), c.reference) != c.reference]
    return ["(intercept)"] * bool(changed) + [term.name for category in changed for term in category.dummies]
