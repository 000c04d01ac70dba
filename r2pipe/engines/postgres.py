"""PostgreSQL, on a connection of our own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from urllib.parse import unquote

import polars as pl
import psycopg
from sqlglot import exp

from r2pipe.engines import postgres_types as types
from r2pipe.engines.base import Engine
from r2pipe.engines.dialects import POSTGRES
from r2pipe.engines.publishing.postgres import PostgresPublisher
from r2pipe.errors import EngineError, first_line
from r2pipe.settings import Resources
from r2pipe.templates import quote_name, quote_text

_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",  # How dates are printed. The order in which they are read stays the user's.
    "IntervalStyle": "postgres",
    "extra_float_digits": 3,
    "standard_conforming_strings": "on",
    "jit": "off",  # Compiling takes longer than running, except as `tuned_for` says.
    "cursor_tuple_fraction": 1,  # A cursor is read to its end.
    "idle_in_transaction_session_timeout": 0,
}
_WITH_SUPERSCRIPT = ("UTF8", "SQL_ASCII", "LATIN1", "LATIN9", "WIN1252")
_COPY_ROWS = 50_000
# Compiling a pass takes as long as it saves on about 600,000 rows, and cannot be interrupted.
_LARGE_ROWS = 1_500_000
_JIT_TERMS = 12
_JIT_COST = 100_000
# With the default 4 MB, the sums of a few thousand groups spill their rows to disk.
_ENOUGH_MEMORY = (
    "SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 2 ^ 26"
)


class PostgresEngine(Engine):
    """The connection is always in a transaction: the message that ends one begins the next.

    A pooler such as PgBouncer therefore never hands the session to another client, so temporary tables stay
    within reach. Settings are local to each transaction, so none is left behind.
    """

    dialect = POSTGRES
    driver_errors = (psycopg.Error,)

    def __init__(self, url: str, resources: Resources) -> None:
        super().__init__()
        settings = _SETTINGS | {"lock_timeout": max(round(1000 * resources.lock_timeout), 1)}
        self._begin = "BEGIN ISOLATION LEVEL READ COMMITTED" + "".join(
            f"; SET LOCAL {setting} = '{value}'" for setting, value in settings.items()
        )
        self._in_block = False
        try:
            self._connection = psycopg.connect(
                url,
                autocommit=True,
                prepare_threshold=None,
                fallback_application_name="r2pipe",
                client_encoding="UTF8",
            )
            self._connection.execute(self._begin.encode())
        except psycopg.Error as error:
            raise EngineError(
                f"Cannot connect to PostgreSQL: {_without_password(first_line(error), url)}"
            ) from None
        self.cleanup.callback(self._close)
        types.register_loaders(self._connection)
        self._lacks_superscript = (
            self._connection.info.parameter_status("server_encoding") not in _WITH_SUPERSCRIPT
        )

    def _close(self) -> None:
        with suppress(psycopg.Error):  # A pooler would discard a session that was left in a transaction.
            self._connection.execute("ROLLBACK")
        self._connection.close()

    def explain_error(self, error: Exception) -> str:
        # The way that queries raise an error of their own; see the dialect's spelling of error().
        return re.sub(r'^invalid input syntax for type boolean: "(r2pipe.*?)"?$', r"\1", first_line(error))

    @contextmanager
    def tuned_for(self, n_rows: float, n_terms: int) -> Iterator[None]:
        if n_rows < _LARGE_ROWS:
            yield
            return
        # A server that has switched compiling off keeps it off. Code that is not optimized would gain nothing.
        costs = (f"SET LOCAL jit{step}_above_cost = {_JIT_COST}" for step in ("", "_inline", "_optimize"))
        jit = ["SET LOCAL jit TO DEFAULT", *costs] if n_terms <= _JIT_TERMS else []
        self.execute_native("; ".join([*jit, _ENOUGH_MEMORY]))
        with self.scope():
            self.at_close("SET LOCAL jit = off; SET LOCAL work_mem TO DEFAULT")
            yield

    # Transactions

    @contextmanager
    def atomic(self, isolation: str | None = None) -> Iterator[None]:
        """A block that commits or rolls back whole. Inside another it is a savepoint."""
        if self._in_block:
            with self.running("SAVEPOINT"), self._connection.transaction():
                yield
            return
        try:
            self._in_block = True
            if isolation:
                self.execute_native(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            yield
            try:
                # In a failed transaction COMMIT alone would roll back without a word, but SELECT raises.
                self._connection.execute(f"SELECT; COMMIT; {self._begin}".encode())
            except psycopg.Error as error:
                raise EngineError(self.explain_error(error), "COMMIT") from error
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.execute(f"ROLLBACK; {self._begin}".encode())
            raise
        finally:
            self._in_block = False

    def snapshot(self) -> AbstractContextManager[None]:
        return self.atomic("REPEATABLE READ")

    # Running statements

    def _encoded(self, text: str) -> bytes:
        """The server converts this to its own encoding, which may lack a sign of our comments and findings."""
        return (text.replace("R²", "R-squared") if self._lacks_superscript else text).encode()

    def _fetch(self, native: str) -> pl.DataFrame:
        with self.atomic():  # A caller may go on after a failure.
            cursor = self._connection.execute(self._encoded(native))
        return types.to_frame(cursor.fetchall(), cursor.description or ())

    def _execute(self, native: str) -> None:
        # PostgreSQL slows down when one transaction has written under many savepoints.
        with nullcontext() if self._in_block else self.atomic():
            self._connection.execute(self._encoded(native))

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        # WITH HOLD, so that no block stays open between batches.
        self.execute_native(
            f"DECLARE {(cursor := self.temporary_name())} NO SCROLL CURSOR WITH HOLD FOR {native}"
        )
        try:
            yield (batch := self.fetch_native(fetch := f"FETCH {rows} FROM {cursor}"))
            while batch.height == rows and (batch := self.fetch_native(fetch)).height:
                yield batch
        finally:
            with suppress(EngineError), self.atomic():
                self.execute_native(f"CLOSE {cursor}")

    def describe(self, sql: str) -> dict[str, str]:
        return {column.name: types.type_of(column)[0] for column in self.columns(self.translate(sql))}

    def columns(self, native: str) -> Sequence[psycopg.Column]:
        with self.running(native), self.atomic():
            cursor = self._connection.execute(
                self._encoded(f"SELECT * FROM (\n{native}\n) AS described LIMIT 0")
            )
        return cursor.description or ()

    def unrounded(self, relation: str, keys: Sequence[str], others: Sequence[str]) -> str:
        described = self.columns(select := self.translate(f"SELECT * FROM {relation}"))
        names = [each.name for each in described if types.is_rounded(each) and each.name in (*keys, *others)]
        if not names:
            return relation
        sizes = self.render("store/postgres_digits", select=select, names=names)
        casts = {}
        for name, whole, scale in self.fetch_native(sizes).iter_rows():
            if name in keys or not scale:
                fits = whole + scale <= types.MAX_DECIMAL_DIGITS
                spelled = f"numeric({types.MAX_DECIMAL_DIGITS}, {scale})" if fits else "text"
                # Untrimmed, 1.0 and 1 would differ as text.
                casts[name] = f"CAST(trim_scale({quote_name(name)}) AS {spelled}) AS {quote_name(name)}"
        selected = ", ".join(casts.get(column.name, quote_name(column.name)) for column in described)
        return self.view(f"SELECT {selected} FROM ({select}) AS source") if casts else relation

    # Temporary relations

    def upload(self, frame: pl.DataFrame) -> str:
        return self._copy(frame.schema, frame.iter_slices(_COPY_ROWS))

    def load(self, frame: pl.LazyFrame) -> str:
        return self._copy(frame.collect_schema(), frame.collect_batches())

    def _copy(self, schema: pl.Schema, batches: Iterable[pl.DataFrame]) -> str:
        columns = ", ".join(
            f"{quote_name(name)} {types.declared(name, dtype)}" for name, dtype in schema.items()
        )
        name = self._temporary("TABLE", f"({columns})")
        with self.running(statement := f"COPY {name} FROM STDIN (FORMAT csv)"), self.atomic():
            with self._connection.cursor().copy(statement.encode()) as copy:
                for batch in batches:
                    copy.write(self._encoded(types.to_csv(batch)))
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
        with self.atomic():
            self.execute_native(f"CREATE TEMP {kind} {name} {definition}")
        self.at_close(f"DROP {kind} IF EXISTS pg_temp.{name} CASCADE")
        return name

    # What is stored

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


def _without_password(message: str, url: str) -> str:
    """libpq quotes the parts of a URL that it cannot parse, which may be any piece of the password."""
    passwords = re.findall(r"://[^:]*:(.*)@", url) + re.findall(r"password=([^&]*)", url)
    pieces = {piece for text in passwords for piece in (text, unquote(text), *re.split(r"[@/:?&=]", text))}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        message = message.replace(piece, "***")
    return message
