"""What changed between two runs of one regression."""

from collections.abc import Callable

import polars as pl
from polars import col

from r2pipe.aligning import SAME, folded_by, named_keys, require_same_outcome, with_common_keys
from r2pipe.columns import fold
from r2pipe.errors import UsageError, suggest
from r2pipe.keys import key_aliases
from r2pipe.results import Results
from r2pipe.schemas.runs import Changes


def diff(before: Results, after: Results, term: str | None = None) -> pl.DataFrame:
    """Groups and terms that came or went, and coefficients that moved by more than their errors allow.

    `term` leaves out the changes of the other terms.
    """
    changes = _changes(before, after)
    if term is not None:
        terms = [*before.coefficients["term"].unique(), *after.coefficients["term"].unique()]
        if not (named := [each for each in terms if fold(each) == fold(term)]):
            raise UsageError(f'Neither run has the term "{term}". {suggest(term, sorted(terms))}')
        changes = changes.filter(col("term").is_null() | col("term").is_in(named))
    return Changes.conform(changes, named_keys(changes, after))


def count_lost(before: Results, after: Results) -> tuple[int, int]:
    """How many of the groups that `before` estimated are not estimated by `after`, and out of how many."""
    old, new = _aligned(before, after, estimated_groups)
    return old.join(new, on=_group(after), how="anti", nulls_equal=True).height, old.height


def count_moved(before: Results, after: Results) -> tuple[int, int]:
    """In how many groups a numeric term moved, out of those that both runs estimated."""
    old, new = _aligned(before, after, estimated_groups)
    moved = _changes(before, after).filter(col("change") == "moved", _is_numeric(after))
    shared = old.join(new, on=_group(after), how="semi", nulls_equal=True)
    return moved.n_unique(_group(after)), shared.height


def count_warned(before: Results, after: Results) -> tuple[int, int]:
    """How many groups have a kind of warning that they did not have before, out of those fitted now."""
    old, new = _aligned(before, after, lambda run: _table(run, "findings").filter(severity="warning"))
    unheard = new.join(old, on=[*_group(after), "code"], how="anti", nulls_equal=True)
    return unheard.n_unique(_group(after)), after.n_fitted


def estimated_groups(run: Results) -> pl.DataFrame:
    """The fitted groups, less those whose numeric terms are all aliased."""
    terms = _table(run, "coefficients")
    if run.design.numeric:
        terms = terms.filter(_is_numeric(run), ~col("aliased"))
    return terms.select(_group(run)).unique()


def _is_numeric(run: Results) -> pl.Expr:
    return col("term").is_in([term.name for term in run.design.numeric])


def _group(run: Results) -> list[str]:
    """The columns that identify a group. The first is a constant, which serves when there are no keys."""
    return ["group", *key_aliases(len(run.design.keys))]


def _table(run: Results, suffix: str) -> pl.DataFrame:
    return run.positional(suffix).with_columns(group=0)


def _aligned(before: Results, after: Results, table: Callable[[Results], pl.DataFrame]) -> list[pl.DataFrame]:
    if folded_by(before) != folded_by(after):
        raise UsageError(
            f"The runs have different groups (by {list(before.design.spec.by)}, then by "
            f"{list(after.design.spec.by)}), so no coefficient has a counterpart."
        )
    return with_common_keys([table(before), table(after)], _group(after))


def _changes(before: Results, after: Results) -> pl.DataFrame:
    require_same_outcome(f"run {before.run_id}", before, f"run {after.run_id}", after)
    old, new = _aligned(before, after, lambda run: _table(run, "coefficients"))
    _, present = _aligned(before, after, lambda run: _table(run, "summary"))
    group = _group(after)
    both = old.join(new, on=[*group, "term"], how="full", nulls_equal=True, coalesce=True, suffix="_after")
    both = both.join(present.select(*group, "fit_status"), on=group, how="left", nulls_equal=True)

    def absent(suffix: str) -> pl.Expr:
        return col(f"run_id{suffix}").is_null().all().over(group)

    def half_width(suffix: str) -> pl.Expr:
        return ((col(f"conf_high{suffix}") - col(f"conf_low{suffix}")) / 2).fill_null(0)

    step = col("estimate_after") - col("estimate")
    allowed = (half_width("") ** 2 + half_width("_after") ** 2).sqrt() + SAME * col("estimate").abs()
    z_value = step / (col("std_error") ** 2 + col("std_error_after") ** 2).sqrt()
    whole_group = col("change").str.starts_with("group")
    return (
        both.with_columns(
            change=pl.when(absent(""))
            .then(pl.lit("group_added"))
            .when(col("fit_status").is_null())
            .then(pl.lit("group_removed"))
            .when(absent("_after"))
            .then(pl.lit("group_unfitted"))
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
        .unique([*group, "term"])
        .sort(*group, "term", nulls_last=True)
    )


def _rebased(before: Results, after: Results) -> list[str]:
    """The terms that are measured from another reference level than they were, and so cannot be compared."""
    references = {fold(category.name): category.reference for category in before.design.categories}
    changed = [c for c in after.design.categories if references.get(fold(c.name), c.reference) != c.reference]
    return ["(intercept)"] * bool(changed) + [term.name for category in changed for term in category.dummies]
