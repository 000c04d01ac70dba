"""DuckDB: a file, a caller's connection, or a private database for frames and files."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb
import polars as pl
import pyarrow as pa
from pydantic import ByteSize, TypeAdapter
from sqlglot import exp

from r2pipe import progress, scratch
from r2pipe.engines import duckdb_files
from r2pipe.engines.base import Engine
from r2pipe.engines.concurrency import interruptibly, refuse_forked_process, turn
from r2pipe.engines.dialects import DUCKDB
from r2pipe.engines.publishing.duckdb import DuckDBPublisher
from r2pipe.errors import EngineError, UsageError, first_line
from r2pipe.settings import Resources
from r2pipe.templates import quote_name, quote_text

T = TypeVar("T")

_DEFAULT_RESOURCES = Resources()
# Settings that a caller's connection may have changed, with the values that r2pipe's queries rely on.
# These change what a query means, so the caller's own queries still run with the caller's values.
_MEANING = {
    "integer_division": "false",
    "ieee_floating_point_ops": "true",
    "default_collation": "",
    "default_order": "ASCENDING",
    "default_null_order": "NULLS_LAST",
    "Calendar": "gregorian",
    "disable_timestamptz_casts": "false",
    "preserve_identifier_case": "preserve_case",
}
# These change how its result arrives.
_TRANSFER = {
    "preserve_insertion_order": "true",
    "arrow_lossless_conversion": "false",
    "arrow_output_list_view": "false",
    "errors_as_json": "false",
}


class DuckDBEngine(Engine):
    dialect = DUCKDB
    driver_errors = (duckdb.Error,)

    def __init__(self, connection: duckdb.DuckDBPyConnection, resources: Resources) -> None:
        super().__init__()
        self.connection, self.resources = connection, resources
        # Closing a private connection drops its temporary relations, which is quicker than one by one.
        self._disposable = False
        self._callers_settings: dict[str, str] = {}

    @classmethod
    def private(cls, resources: Resources = _DEFAULT_RESOURCES) -> Self:
        """An empty in-memory database. Limits apply to a whole instance, so they get their own."""
        refuse_forked_process()
        limited = resources.threads or resources.memory_limit
        instance, spill = _in_memory() if limited else _shared_instance(tempfile.gettempdir())
        with (engine := cls(instance if limited else instance.cursor(), resources))._opening():
            engine.cleanup.enter_context(spill.used())
            engine._own_connection()
            engine._disposable = True
        return engine

    @classmethod
    def open(cls, path: Path, resources: Resources, *, write: bool, create: bool) -> Self:
        if not path.exists():
            if not create:
                raise UsageError(f'There is no database at "{path}".')
            duckdb_files.create(path)
        engine = cls(duckdb_files.connect(path, resources.lock_timeout, write=write), resources)
        with engine._opening():
            remove_spilled = partial(duckdb_files.remove_spilled, path.absolute())
            engine.cleanup.enter_context(scratch.on_termination(partial(remove_spilled, own=True)))
            engine._own_connection()
            if write:  # No other process has the file open, so what they spilled was left by a kill.
                remove_spilled(own=False)
            # Otherwise a Python variable could stand in for a missing table.
            engine.execute("SET SESSION python_enable_replacements = false")
            engine._override_settings()  # The caller may have the same file open.
        return engine

    @classmethod
    def borrow(cls, connection: duckdb.DuckDBPyConnection, resources: Resources) -> Self:
        """The caller's connection, which is left as it was found."""
        if resources.memory_limit:  # DuckDB reports it rounded, so it could not be put back exactly.
            raise UsageError("On your own connection, set memory_limit yourself: SET memory_limit = '4GB'.")
        with (engine := cls(connection, resources))._opening():
            # A connection has one transaction and one open result, whichever thread asks.
            engine.cleanup.enter_context(turn(id(connection), "this connection", resources.lock_timeout))
            engine._override_settings()
        return engine

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Applies the limits last, and undoes what was done if any step fails."""
        with self.cleanup:
            yield
            if threads := self.resources.threads:
                self.set_until_closed("threads", str(threads), "GLOBAL")
            if memory_limit := self.resources.memory_limit:
                self.set_until_closed("memory_limit", memory_limit, "GLOBAL")
            self.cleanup = self.cleanup.pop_all()

    def _own_connection(self) -> None:
        self.cleanup.callback(self.connection.close)
        # Left on, DuckDB's own bar would end up in a script's standard output.
        self.execute("SET enable_progress_bar_print = false")
        if status := progress.watched():
            self.execute("SET enable_progress_bar = true")
            self.cleanup.callback(setattr, status, "percent", status.percent)
            status.percent = self.connection.query_progress

    # Settings

    def _override_settings(self) -> None:
        needed = _MEANING | _TRANSFER
        current = ", ".join(f"CAST(current_setting('{setting}') AS VARCHAR)" for setting in needed)
        for (setting, value), theirs in zip(needed.items(), self.value(f"SELECT [{current}]"), strict=True):
            if theirs != value:
                self.set_until_closed(setting, value)
                if setting in _MEANING:
                    self._callers_settings[setting] = theirs

    def set_until_closed(self, setting: str, value: str, scope: str = "SESSION") -> None:
        before = self._setting(setting)
        self.execute(f"SET {scope} {setting} = {quote_text(value)}")

        @self.cleanup.callback
        def restore() -> None:
            with suppress(EngineError):
                # Setting the old value would leave it overriding a global one.
                self.execute(f"RESET {scope} {setting}")
                if self._setting(setting) != before:
                    self.execute(f"SET {scope} {setting} = {quote_text(before)}")

    def _setting(self, setting: str) -> Any:
        return self.value(f"SELECT current_setting('{setting}')")

    # Running statements

    def _relation(self, native: str) -> duckdb.DuckDBPyRelation:
        """The query with its intervals as text, since Polars has no type with months."""
        relation = self.connection.sql(native)
        types = zip(relation.columns, map(str, relation.types), strict=True)
        intervals = (quote_name(name) for name, spelled in types if spelled == "INTERVAL")
        casts = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in intervals)
        return relation.project(f"* REPLACE ({casts})") if casts else relation

    def _call(self, work: Callable[[], T]) -> T:
        return interruptibly(work, self.connection.interrupt)

    def _fetch(self, native: str) -> pl.DataFrame:
        frame: pl.DataFrame = self._call(lambda: self._relation(native).pl())
        return frame

    def value(self, sql: str) -> Any:
        with self.running(sql):
            return self._call(lambda: self.connection.execute(sql).fetchall())[0][0]

    def _execute(self, native: str) -> None:
        self._call(lambda: self.connection.execute(native))

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        with self.running(native):
            reader = self._call(lambda: self._relation(native).to_arrow_reader(rows))
            batches = iter(lambda: self._call(lambda: next(reader, None)), None)
            yield pl.DataFrame(next(batches, None) or reader.schema.empty_table())
            yield from map(pl.DataFrame, batches)

    def explain_error(self, error: Exception) -> str:
        message = first_line(error)
        hint = re.search(r"^(Did you mean|Candidate bindings:) .*", str(error), re.MULTILINE)
        return f"{message} {hint[0]}" if hint else message

    def describe(self, sql: str) -> dict[str, str]:
        with self.running(sql):
            relation = self._call(lambda: self.connection.sql(sql))
            return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def upload(self, frame: pl.DataFrame) -> str:
        return self.register(to_arrow(frame))

    def load(self, frame: pl.LazyFrame) -> str:
        frame.sink_parquet(path := self.scratch_file("rows.parquet"), compression="lz4")
        return self.view(f"SELECT * FROM read_parquet({quote_text(path)}, hive_partitioning = false)")

    def save(self, sql: str, path: Path) -> None:
        self.execute(f"COPY ({sql}) TO {quote_text(path)} (FORMAT parquet)")

    def register(self, frame: Any) -> str:
        name = self.temporary_name()
        with self.running(f"-- register {name}"):
            self.connection.register(name, frame)
        self.cleanup.callback(self._unregister, name)
        return name

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):
            self.connection.unregister(name)

    def materialize(self, sql: str) -> str:
        return self._temporary("TABLE", sql)

    def view(self, native: str) -> str:
        if not self._callers_settings:
            return self._temporary("VIEW", native)
        # A view would be read under r2pipe's settings, so the rows are taken now, under the caller's.
        for setting, value in self._callers_settings.items():
            self.execute(f"SET SESSION {setting} = {quote_text(value)}")
        try:
            return self._temporary("TABLE", native)
        finally:
            for setting in self._callers_settings:
                with suppress(EngineError):
                    self.execute(f"SET SESSION {setting} = {quote_text(_MEANING[setting])}")

    def source(self, relation: str) -> str:
        return self.view(f"SELECT * FROM {relation}") if self._callers_settings else relation

    def _temporary(self, kind: str, sql: str) -> str:
        name = self.temporary_name()
        with self.running(sql):
            statements = self.connection.extract_statements(sql)
        if len(statements) != 1:
            raise UsageError(f"Give one SELECT, not {len(statements)} statements.")
        self.execute(f"CREATE TEMP {kind} {name} AS {sql}")
        if not self._disposable:
            self.at_close(f"DROP {kind} IF EXISTS temp.main.{name}")
        return name

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._in_transaction():
            yield
            return
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(EngineError):
                self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    def _in_transaction(self) -> bool:
        # Asking with BEGIN would abort a caller's transaction. Outside one, each query has a new id.
        return bool(self.value("SELECT txid_current()") == self.value("SELECT txid_current()"))

    def is_table(self, table: exp.Table) -> bool:
        # Only a stored table has storage to describe.
        try:
            self.describe(f"FROM pragma_storage_info({quote_text(table.sql('duckdb', identify=True))})")
        except EngineError:
            return False
        return True

    @cached_property
    def publisher(self) -> DuckDBPublisher:
        return DuckDBPublisher(self)


def to_arrow(frame: pl.DataFrame) -> pa.Table:
    """In Polars' own layout, which needs no copy."""
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())


@cache
def memory_at_hand() -> int:
    """DuckDB's own default limit, which respects a container's."""
    with DuckDBEngine.private() as engine:
        limit = engine.value("SELECT current_setting('memory_limit')")
    return int(TypeAdapter(ByteSize).validate_python(limit))


def _in_memory() -> tuple[duckdb.DuckDBPyConnection, scratch.Folder]:
    """A new instance, and the folder that it spills to, which must be in use while it runs a query."""
    spill = scratch.Folder()
    connection = duckdb.connect(
        config={"python_enable_replacements": False, "temp_directory": str(spill.path)}
    )
    return connection.execute("SET GLOBAL TimeZone = 'UTC'"), spill


@cache
def _shared_instance(temporary_folder: str) -> tuple[duckdb.DuckDBPyConnection, scratch.Folder]:
    """Starting an instance takes longer than a small fit. Temporary tables are not shared."""
    return _in_memory()
