"""The base of every result table's schema."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError
from polars import col

from r2pipe.errors import R2PipeError
from r2pipe.schemas.checks import validation_on


def required(comment: str) -> Any:
    return pa.Field(description=comment)


def optional(comment: str) -> Any:
    return pa.Field(description=comment, nullable=True)


class Table(pa.DataFrameModel):
    """A table of results. A subclass's docstring is the table's comment."""

    # With the group columns, these identify a row.
    _unique: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        """What holds for every row, or is NULL."""
        return {}

    @classmethod
    def conform(cls, frame: pl.DataFrame, keys: Iterable[pl.Series] = ()) -> pl.DataFrame:
        """The keys and then this table's columns of `frame`, once they have passed validation."""
        table = pl.DataFrame([*keys, *frame[list(_columns(cls))]])
        try:
            with validation_on():
                _schema(cls).validate(table.lazy())
        except SchemaError as error:
            raise R2PipeError(f"The {cls.__name__} table breaks its rules: {_broken(cls, table)}") from error
        return table

    @classmethod
    def dtypes(cls) -> Mapping[str, Any]:
        return {name: column.dtype.type for name, column in _columns(cls).items()}

    @classmethod
    def comments(cls) -> dict[str, str]:
        return {name: str(column.description) for name, column in _columns(cls).items()}


@cache
def _columns(table: type[Table]) -> Mapping[str, pa.Column]:
    return dict(table.to_schema().columns)


@cache
def _schema(table: type[Table]) -> pa.DataFrameSchema:
    # One check for everything: pandera runs a query for each column and check, which would double the
    # time of a small fit.
    return pa.DataFrameSchema(
        checks=pa.Check(lambda data: not _broken(table, data.lazyframe.collect(engine="in-memory")))
    )


@cache
def _rules(table: type[Table]) -> list[pl.Expr]:
    floats = [name for name, dtype in table.dtypes().items() if dtype == pl.Float64]
    finite = {"no NaN or infinity": pl.all_horizontal(col(floats).is_finite().all())} if floats else {}
    return [rule.all().alias(name) for name, rule in (finite | table.rules()).items()]


def _broken(table: type[Table], frame: pl.DataFrame) -> list[str]:
    declared, columns = _columns(table), frame.get_columns()
    keys, body = columns[: -len(declared)], frame[list(declared)]
    for column, wanted in zip(columns[len(keys) :], declared.values(), strict=True):
        if column.dtype != wanted.dtype.type or (column.has_nulls() and not wanted.nullable):
            return [f"{column.name} is {wanted.dtype}{'' if wanted.nullable else ' and never NULL'}"]
    identity = [*keys, *(body[name] for name in table._unique)]
    rows = pl.DataFrame(identity or [pl.zeros(frame.height, eager=True)])
    # Counting hashes is quicker, and only a collision needs the rows themselves.
    if rows.hash_rows().n_unique() < frame.height and rows.n_unique() < frame.height:
        return ["unique keys"]
    return [rule.name for rule in body.select(_rules(table)) if not rule.item()]
