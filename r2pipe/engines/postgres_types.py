"""PostgreSQL's values as Polars columns, and back."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl
import psycopg
import pyarrow as pa
from psycopg.types.string import TextLoader

from r2pipe.engines.base import INFINITE, SIGNED
from r2pipe.errors import DataError, StoreError

# PostgreSQL's name, then DuckDB's and Polars'. Any other type comes back as text.
_TYPES: dict[str, tuple[str, pl.DataType]] = {
    "bool": ("BOOLEAN", pl.Boolean()),
    "int2": ("SMALLINT", pl.Int16()),
    "int4": ("INTEGER", pl.Int32()),
    "int8": ("BIGINT", pl.Int64()),
    "float4": ("FLOAT", pl.Float32()),
    "float8": ("DOUBLE", pl.Float64()),
    "float8[]": ("DOUBLE[]", pl.List(pl.Float64)),
    "date": ("DATE", pl.Date()),
    "time": ("TIME", pl.Time()),
    "timestamp": ("TIMESTAMP", pl.Datetime("us")),
    "timestamptz": ("TIMESTAMP WITH TIME ZONE", pl.Datetime("us", "UTC")),
    "interval": ("INTERVAL", pl.Duration("us")),
    "bytea": ("BLOB", pl.Binary()),
    "uuid": ("UUID", pl.String()),
    "text": ("VARCHAR", pl.String()),
}
# These travel as text, because Python has no infinite date.
_TIME_FORMATS = {
    "date": "%Y-%m-%d",
    "timestamp": "%Y-%m-%d %H:%M:%S%.f",
    "timestamptz": "%Y-%m-%d %H:%M:%S%.f+00",
}
_NARROW: dict[Any, Any] = {**SIGNED, pl.Int8: pl.Int16}
MAX_DECIMAL_DIGITS = 38


def register_loaders(connection: psycopg.Connection) -> None:
    for info in psycopg.postgres.types:
        if info.name not in (*_TYPES, "numeric") or info.name in ("uuid", *_TIME_FORMATS):
            connection.adapters.register_loader(info.oid, TextLoader)
        if info.array_oid and info.name != "float8":
            connection.adapters.register_loader(info.array_oid, TextLoader)


def _base_type(column: psycopg.Column) -> str:
    return re.sub(r"\(.*\)", "", column.type_display)


def type_of(column: psycopg.Column) -> tuple[str, pl.DataType]:
    if _base_type(column) != "numeric":
        return _TYPES.get(_base_type(column), _TYPES["text"])
    precision, scale = column.precision or 0, column.scale or 0
    if precision and 0 <= scale <= precision <= MAX_DECIMAL_DIGITS:
        return f"DECIMAL({precision},{scale})", pl.Decimal(precision, scale)
    return _TYPES["float8"]  # No decimal type has room for an unbounded numeric.


def is_rounded(column: psycopg.Column) -> bool:
    """Whether this is a numeric that reaches Python as a double."""
    return _base_type(column) == "numeric" and type_of(column)[1] == pl.Float64


def to_frame(rows: Sequence[tuple[Any, ...]], columns: Sequence[psycopg.Column]) -> pl.DataFrame:
    return pl.DataFrame([_series([row[i] for row in rows], column) for i, column in enumerate(columns)])


def _series(values: list[Any], column: psycopg.Column) -> pl.Series:
    name, dtype = _base_type(column), type_of(column)[1]
    if name in _TIME_FORMATS:
        return _times(pl.Series(column.name, values, pl.String), _TIME_FORMATS[name], dtype)
    if name == "float8[]":  # Arrow builds lists many times faster than Polars.
        return pl.Series(column.name, pa.array(values, pa.list_(pa.float64())))
    if name == "numeric":
        exact = isinstance(dtype, pl.Decimal)
        values = [None if v is None or v.is_nan() else v if exact else float(v) for v in values]
    return pl.Series(column.name, values, dtype)


def _times(texts: pl.Series, layout: str, dtype: pl.DataType) -> pl.Series:
    naive = pl.Date() if dtype == pl.Date else pl.Datetime("us")
    numbers = texts.str.strptime(naive, layout, strict=False).to_physical()
    most = INFINITE[dtype.base_type()]
    infinite = texts.replace_strict(
        {"infinity": most, "-infinity": -most}, default=None, return_dtype=numbers.dtype
    )
    numbers = numbers.fill_null(infinite)
    if (unread := texts.filter(numbers.is_null()).drop_nulls()).len():
        raise DataError(f'"{texts.name}" holds {unread[0]}, outside the years 1 to 9999. Cast it to text.')
    return numbers.cast(dtype)


def declared(name: str, dtype: Any) -> str:
    """The type of a column that holds these values."""
    dtype = _NARROW.get(dtype.base_type(), dtype)
    if isinstance(dtype, pl.Decimal):
        return f"numeric({dtype.precision}, {dtype.scale})"
    if isinstance(dtype, pl.Datetime):
        return "timestamptz" if dtype.time_zone else "timestamp"
    if isinstance(dtype, pl.Duration):
        return "interval"
    if isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner == pl.Boolean):
        return f"{declared(name, dtype.inner)}[]"
    if dtype in (pl.Enum, pl.Categorical, pl.String):
        return "text"
    if found := [postgres for postgres, (_, polars) in _TYPES.items() if polars == dtype]:
        return found[0]
    raise StoreError(
        f'The column "{name}" is {dtype}, which cannot be written to PostgreSQL. Cast it to text.'
    )


def to_csv(frame: pl.DataFrame) -> str:
    """The rows as COPY reads them. Text is always quoted, so that an empty one differs from NULL."""
    columns = [_literals(pl.nth(i), dtype).alias(str(i)) for i, dtype in enumerate(frame.dtypes)]
    return frame.select(columns).write_csv(include_header=False, quote_style="non_numeric")


def _literals(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List | pl.Array):
        entries = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("NULL"))
        return "{" + entries.list.join(",") + "}"
    if isinstance(dtype, pl.Date | pl.Datetime):
        most, number = INFINITE[dtype.base_type()], column.to_physical()
        finite = pl.when(number.is_between(-most, most, "none")).then(column).cast(pl.String)
        return pl.coalesce(
            finite, number.sign().replace_strict({1: "infinity", -1: "-infinity"}, default=None)
        )
    if isinstance(dtype, pl.Duration):
        return column.dt.total_microseconds().cast(pl.String) + " microseconds"
    return "\\x" + column.bin.encode("hex") if dtype == pl.Binary else column
