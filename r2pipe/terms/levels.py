"""The levels of the categorical columns, and which of them is the reference."""

from collections.abc import Sequence

import polars as pl
from sqlglot import exp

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
        levels = _levels(category, found, _declared_order(category, rows))
        # As in R, the first categorical keeps all its levels when there is no intercept to absorb one.
        if levels and (design.spec.intercept or categories or reference is not None):
            reference = _reference(category, [level.label for level in levels], reference)
        categories.append(category.model_copy(update={"levels": levels, "reference": reference}))
    design = design.model_copy(update={"categories": tuple(categories)})
    _refuse_shared_names(design)
    return design


def _refuse_shared_names(design: Design) -> None:
    """Results know a term by its name alone."""
    meanings = {"(intercept)": "1"}
    for term in design.measured:
        if meanings.setdefault(term.name, term.sql) != term.sql:
            raise UsageError(
                f'Two different things would be called "{term.name}" in the results, which also list the '
                'columns that terms read. Give the term of x another name, as in x={"my_name": "ln(price)"}.'
            )


def _declared_order(category: Category, rows: Rows) -> list[str]:
    """The values of an enum, in the order that its type gives them."""
    column, *_ = category.columns
    if category.sql != column.exact:
        return []
    if isinstance(dtype := rows.dtypes.get(column.name), pl.Enum):
        return dtype.categories.to_list()
    if column.name in rows.dtypes or not column.type.startswith("ENUM("):
        return []
    return [value.name for value in exp.DataType.build(column.type, dialect="duckdb").expressions]


def labels_of(values: pl.Series) -> pl.Series:
    labels = values.cast(pl.String)
    has_fraction = values.dtype.is_numeric() or values.dtype == pl.Datetime
    return labels.str.replace(r"\.0+$", "") if has_fraction else labels


def _levels(category: Category, found: pl.Series, order: list[str]) -> tuple[Level, ...]:
    kind = category.kind
    sql_type = "TIMESTAMP" if kind == "timestamp" else category.type
    labels = labels_of((found.cast(pl.Enum(order)) if order else found).sort())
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
