"""The levels of the categorical columns, and which of them is the reference."""

from collections.abc import Sequence

import polars as pl

from r2pipe.errors import UsageError, suggest
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_text
from r2pipe.terms.design import Category, Design, Level


def with_levels(design: Design, rows: Rows, values: Sequence[pl.Series]) -> Design:
    """`values` has the distinct values of each category among the usable `rows`."""
    categories: list[Category] = []
    for category, found, reference in zip(
        design.categories, values, design.spec.categorical.values(), strict=True
    ):
        levels = _levels(category, found)
        # As in R, the first categorical keeps all its levels when there is no intercept to absorb one.
        if levels and (design.spec.intercept or categories or reference is not None):
            reference = _reference(category, [level.label for level in levels], reference)
        categories.append(category.model_copy(update={"levels": levels, "reference": reference}))
    return design.model_copy(update={"categories": tuple(categories)})


def _levels(category: Category, found: pl.Series) -> tuple[Level, ...]:
    kind = category.kind
    sql_type = "TIMESTAMP" if kind == "timestamp" else category.type
    labels = found.sort().cast(pl.String)
    if kind in ("number", "timestamp"):
        labels = labels.str.replace(r"\.0+$", "")
    return tuple(
        Level(
            label=label,
            literal=quote_text(label) if kind == "text" else f"CAST({quote_text(label)} AS {sql_type})",
        )
        for label in labels
    )


def _reference(category: Category, labels: list[str], named: str | None) -> str:
    if named is None:
        return labels[0]
    label = named.lower() if category.kind == "boolean" else named
    if label not in labels:
        raise UsageError(f'"{category.name}" has no level "{named}". {suggest(named, labels)}')
    return label
