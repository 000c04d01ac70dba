"""Lines up the tables of two fits by group."""

import re
from collections.abc import Sequence

import polars as pl

from r2pipe.columns import fold
from r2pipe.errors import UsageError
from r2pipe.keys import key_aliases
from r2pipe.results import Results
from r2pipe.terms.design import Term

# Two sums over the same rows differ by far less than this.
SAME = 1e-9


def folded_by(model: Results) -> list[str]:
    return [fold(name) for name in model.design.spec.by]


def _formula(term: Term) -> str:
    """A term's SQL with its columns' names for their aliases, which differ between models."""
    names = {column.alias: fold(column.name) for column in term.columns}
    return re.sub(r"\bc\d+(?=\b|_lag)", lambda alias: names.get(alias[0], alias[0]), term.sql)


def require_same_outcome(name: str, model: Results, other_name: str, other: Results) -> None:
    one, two = model.design.outcome, other.design.outcome
    if bool(one.lags) != bool(two.lags):
        raise UsageError(
            f'"{name}" fits {one.name} and "{other_name}" fits {two.name}. Levels cannot be ranked against '
            "changes: a trend alone gives levels a high R², and changes are measured from the last actual "
            "value. To compare, add the predicted change to that value and pass both to evaluate."
        )
    if fold(one.name) != fold(two.name) and _formula(one) != _formula(two):
        raise UsageError(
            f'"{name}" fits {one.name} and "{other_name}" fits {two.name}. R² and errors are measured '
            "against each outcome's own spread, so they say nothing across outcomes. To compare, predict the "
            "same quantity with each (pred_original undoes a logarithm) and pass both to evaluate."
        )


def positions(model: Results) -> list[str]:
    return key_aliases(len(model.design.keys))


def with_common_keys(tables: Sequence[pl.DataFrame], keys: Sequence[str]) -> list[pl.DataFrame]:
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


def named_keys(table: pl.DataFrame, model: Results) -> list[pl.Series]:
    return [
        table[position].alias(name)
        for position, name in zip(positions(model), model.design.key_names, strict=True)
    ]
