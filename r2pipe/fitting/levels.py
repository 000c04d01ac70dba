"""Finds the levels of the categorical columns."""

import polars as pl

from r2pipe.design import Category, Design, Level
from r2pipe.errors import UsageError, suggest
from r2pipe.fitting import limits
from r2pipe.fitting.scan import Scanner
from r2pipe.templates import quote_text


def with_levels(scanner: Scanner) -> Design:
    design = scanner.design
    categories: list[Category] = []
    for category, reference in zip(design.categories, design.spec.categorical.values(), strict=True):
        levels = _levels(scanner, category)
        # As in R, the first categorical keeps all its levels when there is no intercept to absorb one.
        if levels and (design.spec.intercept or categories or reference is not None):
            reference = _reference(category, [level.label for level in levels], reference)
        categories.append(category.model_copy(update={"levels": levels, "reference": reference}))
    design = design.model_copy(update={"categories": tuple(categories)})
    limits.check_terms(design, scanner.engine.dialect)
    return design


def _levels(scanner: Scanner, category: Category) -> tuple[Level, ...]:
    found = scanner.run("levels", category=category, limit=limits.MAX_TERMS + 1).to_series()
    limits.check_levels(category.name, len(found))
    kind = category.column.kind
    sql_type = "TIMESTAMP" if kind == "timestamp" else category.column.type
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
    label = named.lower() if category.column.kind == "boolean" else named
    if label not in labels:
        raise UsageError(f'"{category.name}" has no level "{named}". {suggest(named, labels)}')
    return label
