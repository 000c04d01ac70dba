"""PostgreSQL, on a connection of our own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import polars as pl
import psycopg
from psycopg.pq import TransactionStatus
from psycopg.types.string import TextLoader
from sqlglot import exp

from r2pipe.engines.base import SIGNED, Engine
from r2pipe.engines.dialects import POSTGRES
from r2pipe.engines.publishing.postgres import PostgresPublisher
from r2pipe.errors import EngineError, StoreError, first_line
from r2pipe.settings import Resources
from r2pipe.templates import quote_name, quote_text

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
_NARROW = {**SIGNED, pl.Int8: pl.Int16}
# JIT is off because compiling the wide sums takes longer than running them.
_SETTINGS = (
    "SET TimeZone = 'UTC'; SET extra_float_digits = 3; SET jit = off; SET standard_conforming_strings = on"
)


class PostgresEngine(Engine):
    dialect = POSTGRES
    driver_errors = (psycopg.Error,)

    def __init__(self, url: str, resources: Resources) -> None:
        super().__init__()
        try:
            self._connection = psycopg.connect(
                url, autocommit=True, prepare_threshold=None, fallback_application_name="r2pipe"
            )
        except psycopg.Error as error:
            raise EngineError(
                f"Cannot connect to PostgreSQL: {_without_password(first_line(error), url)}"
            ) from None
        self.cleanup.callback(self._connection.close)
        for info in psycopg.postgres.types:
            if info.name not in (*_TYPES, "numeric"):
                self._connection.adapters.register_loader(info.oid, TextLoader)
            if info.array_oid and info.name != "float8":
                self._connection.adapters.register_loader(info.array_oid, TextLoader)
        self._connection.adapters.register_loader("uuid", TextLoader)
        self.execute_native(f"{_SETTINGS}; SET lock_timeout = {max(round(1000 * resources.lock_timeout), 1)}")

    def explain_error(self, error: Exception) -> str:
        # The way that queries raise an error of their own; see dialects.py.
        return re.sub(r'^invalid input syntax for type boolean: "(r2pipe.*?)"?$', r"\1", first_line(error))

    def _fetch(self, native: str) -> pl.DataFrame:
        cursor = self._connection.execute(native.encode())
        return _frame(cursor.fetchall(), cursor.description or ())

    def _execute(self, native: str) -> None:
        self._connection.execute(native.encode())

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        with (
            self.running(native),
            self._connection.transaction(),
            self._connection.cursor(self.temporary_name()) as cursor,
        ):
            cursor.execute(native.encode())
            yield _frame(cursor.fetchmany(rows), cursor.description or ())
            while batch := cursor.fetchmany(rows):
                yield _frame(batch, cursor.description or ())

    def describe(self, sql: str) -> dict[str, str]:
        return {column.name: _type_of(column)[0] for column in self.columns(self.translate(sql))}

    def columns(self, native: str) -> Sequence[psycopg.Column]:
        # In a savepoint, since a caller may try again after a failure.
        with self.running(native), self._connection.transaction():
            return (
                self._connection.execute(
                    f"SELECT * FROM (\n{native}\n) AS described LIMIT 0".encode()
                ).description
                or ()
            )

    def upload(self, frame: pl.DataFrame) -> str:
        return self.load(frame.lazy())

    def load(self, frame: pl.LazyFrame) -> str:
        frame = frame.cast(_NARROW)  # type: ignore[arg-type]
        columns = ", ".join(
            f"{quote_name(name)} {_declared(name, dtype)}" for name, dtype in frame.collect_schema().items()
        )
        name = self._temporary("TABLE", f"({columns})")
        with (
            self.running(statement := f"COPY {name} FROM STDIN"),
            self._connection.cursor().copy(statement.encode()) as copy,
        ):
            for batch in frame.collect_batches():
                for row in batch.iter_rows():
                    copy.write_row(row)
        self.execute_native(f"ANALYZE {name}")
        return name

    def materialize(self, sql: str) -> str:
        name = self._temporary("TABLE", f"AS {self.translate(sql)}")
        self.execute_native(f"ANALYZE {name}")
        return name

    def view(self, native: str) -> str:
        native = self.dialect.without_terminator(native)
        self.columns(native)  # Only one SELECT can be a subquery.
        return self._temporary("VIEW", f"AS {native}")

    def _temporary(self, kind: str, definition: str) -> str:
        name = self.temporary_name()
        self.execute_native(f"CREATE TEMP {kind} {name} {definition}")
        self.at_close(f"DROP {kind} IF EXISTS {name} CASCADE")
        return name

    def snapshot(self) -> AbstractContextManager[None]:
        return self.atomic("REPEATABLE READ")

    @contextmanager
    def atomic(self, isolation: str = "READ COMMITTED") -> Iterator[None]:
        """A transaction, or inside one a savepoint."""
        nested = self._connection.info.transaction_status != TransactionStatus.IDLE
        with self.running("BEGIN"), self._connection.transaction():
            if not nested:
                self.execute_native(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            yield

    def is_table(self, table: exp.Table) -> bool:
        name = quote_text(table.sql("postgres", identify=True))
        return bool(
            self.fetch_native(
                f"SELECT 1 FROM pg_class WHERE oid = to_regclass({name}) AND relkind IN ('r', 'p', 'm')"
            ).height
        )

    @cached_property
    def publisher(self) -> PostgresPublisher:
        return PostgresPublisher(self)


def _type_of(column: psycopg.Column) -> tuple[str, pl.DataType]:
    name = re.sub(r"\(.*\)", "", column.type_display)
    if name != "numeric":
        return _TYPES.get(name, _TYPES["text"])
    precision, scale = column.precision or 0, column.scale or 0
    if precision and 0 <= scale <= precision <= 38:
        return f"DECIMAL({precision},{scale})", pl.Decimal(precision, scale)
    return _TYPES["float8"]  # No decimal type has room for an unbounded numeric.


def _frame(rows: Sequence[tuple[Any, ...]], columns: Sequence[psycopg.Column]) -> pl.DataFrame:
    series = []
    for position, column in enumerate(columns):
        values, dtype = [row[position] for row in rows], _type_of(column)[1]
        if column.type_display.startswith("numeric"):
            exact = isinstance(dtype, pl.Decimal)
            values = [None if v is None or v.is_nan() else v if exact else float(v) for v in values]
        series.append(pl.Series(column.name, values, dtype))
    return pl.DataFrame(series)


def _declared(name: str, dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        return f"numeric({dtype.precision}, {dtype.scale})"
    if isinstance(dtype, pl.Datetime):
        return "timestamptz" if dtype.time_zone else "timestamp"
    if dtype in (pl.Enum, pl.Categorical, pl.String):
        return "text"
    if found := [postgres for postgres, (_, polars) in _TYPES.items() if polars == dtype]:
        return found[0]
    raise StoreError(
        f'The column "{name}" is {dtype}, which cannot be written to PostgreSQL. Cast it to text.'
    )


def _without_password(message: str, url: str) -> str:
    """libpq quotes the parts of a URL that it cannot parse, which may be any piece of the password."""
    passwords = re.findall(r"://[^:]*:(.*)@", url) + re.findall(r"password=([^&]*)", url)
    pieces = {piece for text in passwords for piece in (text, unquote(text), *re.split(r"[@/:?&=]", text))}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        message = message.replace(piece, "***")
    return message
