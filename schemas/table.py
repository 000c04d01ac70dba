"""The base of every result table's schema."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError
from polars import col

from r2pipe.errors import R2PipeError, first_line
from r2pipe.schemas.checks import validation_on


def required(comment: str) -> Any:
    return pa.Field(description=comment)


def optional(comment: str) -> Any:
    return pa.Field(description=comment, nullable=True)


class Table(pa.DataFrameModel):
    """A table of results. A subclass's docstring is the table's comment."""

    # With the group columns, these identify a row.
    _unique: ClassVar[tuple[str, ...]] = ()
    _any_type: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        """What holds for every row, or is NULL."""
        return {}

    @classmethod
    def build_schema_(cls, **options: Any) -> pa.DataFrameSchema:
        schema = super().build_schema_(**options)
        for name in cls._any_type:
            schema.columns[name].dtype = None
        checks = [_check(name, rule) for name, rule in _rules(cls, schema).items()]
        unique = pa.Check(cls._rows_are_unique, name="one row for each key")
        schema.checks = [*checks, unique]
        return schema

    @classmethod
    def _rows_are_unique(cls, data: pa.PolarsData) -> bool:
        """Any column that is not declared is a key. A history view has each row once for every run."""
        values = [name for name in cls.dtypes() if name not in (*cls._unique, "run_id")]
        rows = data.lazyframe.drop(values).collect(engine="in-memory")
        if not rows.width:
            return rows.height <= 1
        # Counting hashes is quicker, and only a collision needs the rows themselves.
        return rows.hash_rows().n_unique() == rows.height or rows.n_unique() == rows.height

    @classmethod
    def conform(cls, frame: pl.DataFrame, keys: Iterable[pl.Series] = ()) -> pl.DataFrame:
        """The keys and then this table's columns of `frame`, once they have passed validation."""
        types = {name: dtype for name, dtype in cls.dtypes().items() if name not in cls._any_type}
        keys, body = list(keys), frame[list(_columns(cls))]
        body = body.with_columns(
            col(name).cast(dtype) for name, dtype in types.items() if body[name].dtype != dtype
        )
        table = body.hstack([key.alias(f"key {i}") for i, key in enumerate(keys)])
        try:
            with validation_on():
                _condensed(cls).validate(table.lazy())
        except SchemaError as error:
            raise R2PipeError(f"The {cls.__name__} table breaks its rules: {first_line(error)}") from error
        return pl.DataFrame([*keys, *body.rename(cls.names([key.name for key in keys]))])

    @classmethod
    def names(cls, keys: Iterable[str]) -> dict[str, str]:
        """What each column is called beside these keys. One that is named like a key gives way to it."""
        taken, names = {key.casefold() for key in keys}, {}
        for column in _columns(cls):
            names[column] = column
            while names[column] in taken:
                names[column] += "_result"
        return names

    @classmethod
    def dtypes(cls) -> Mapping[str, Any]:
        return {
            name: column.dtype.type if column.dtype else pl.Float64 for name, column in _columns(cls).items()
        }

    @classmethod
    def comments(cls) -> dict[str, str]:
        return {name: str(column.description) for name, column in _columns(cls).items()}


@cache
def _columns(table: type[Table]) -> Mapping[str, pa.Column]:
    return dict(table.to_schema().columns)


def _check(name: str, rule: pl.Expr) -> pa.Check:
    holds = rule.fill_null(True).alias("holds")
    return pa.Check(lambda data: data.lazyframe.select(holds), name=name, error=name)


def _rules(table: type[Table], schema: pa.DataFrameSchema) -> dict[str, pl.Expr]:
    floats = [name for name, column in schema.columns.items() if str(column.dtype) == "Float64"]
    finite = {"no NaN or infinity": pl.all_horizontal(col(floats).is_finite())} if floats else {}
    return finite | table.rules()


@cache
def _condensed(table: type[Table]) -> pa.DataFrameSchema:
    """The rules in one query. With one for each column and rule, a small fit would take twice as long."""
    needed = [name for name, column in _columns(table).items() if not column.nullable]
    named = {f"{name} is never NULL": col(name).is_not_null() for name in needed}
    rules = [rule.all().alias(name) for name, rule in (named | _rules(table, table.to_schema())).items()]

    def all_hold(data: pa.PolarsData) -> bool:
        results = data.lazyframe.select(rules).collect(engine="in-memory")
        if broken := [rule.name for rule in results if not rule.item()]:
            raise ValueError(", ".join(broken))
        return table._rows_are_unique(data)

    return pa.DataFrameSchema(checks=pa.Check(all_hold, error="one row for each key"))
