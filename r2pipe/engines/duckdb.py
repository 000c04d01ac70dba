"""DuckDB: a file, a caller's connection, or a private database for frames and files."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl
import pyarrow as pa
from pydantic import ByteSize, TypeAdapter
from sqlglot import exp

from r2pipe import progress
from r2pipe.engines.base import Engine
from r2pipe.engines.dialects import DUCKDB
from r2pipe.engines.publishing.duckdb import DuckDBPublisher
from r2pipe.errors import EngineError, StoreError, UsageError, first_line
from r2pipe.settings import Resources
from r2pipe.templates import quote_name, quote_text

# The oldest DuckDB that can open the files we create.
STORAGE_VERSION = "v1.4.0"
LOCK_POLL_SECONDS = 0.1
_DEFAULT_RESOURCES = Resources()


class DuckDBEngine(Engine):
    dialect = DUCKDB
    driver_errors = (duckdb.Error,)

    def __init__(self, connection: duckdb.DuckDBPyConnection, *, owned: bool = False) -> None:
        super().__init__()
        self.connection = connection
        # Closing a private connection drops its temporary relations, which is quicker than one by one.
        self._disposable = False
        if owned:
            self.cleanup.callback(connection.close)
            self._report_progress()
        else:
            # The caller's last result may be half read, after fetchone(), and that blocks sql().
            self.value("SELECT 1")

    @classmethod
    def private(cls, resources: Resources = _DEFAULT_RESOURCES) -> Self:
        """An empty in-memory database. Limits apply to a whole instance, so they get their own."""
        if resources.threads or resources.memory_limit:
            engine = cls(_in_memory(), owned=True).limited(resources)
        else:
            engine = cls(_shared_instance(os.getpid()).cursor(), owned=True)
        engine._disposable = True
        return engine

    @classmethod
    def open(cls, path: Path, resources: Resources, *, write: bool, create: bool) -> Self:
        if not path.exists():
            if not create:
                raise UsageError(f'There is no database at "{path}".')
            _create(path)
        engine = cls(_connect(path, resources.lock_timeout, write=write), owned=True)
        # Otherwise a Python variable could stand in for a missing table.
        engine.set_until_closed("python_enable_replacements", "false")
        return engine.limited(resources)

    def limited(self, resources: Resources) -> Self:
        if resources.threads:
            self.set_until_closed("threads", str(resources.threads))
        if resources.memory_limit:
            self.set_until_closed("memory_limit", resources.memory_limit)
        return self

    def set_until_closed(self, setting: str, value: str) -> None:
        before = self._setting(setting)
        self.execute(f"SET {setting} = {quote_text(value)}")

        @self.cleanup.callback
        def restore() -> None:
            with suppress(EngineError):
                # Setting the old value would leave it overriding a global one.
                self.execute(f"RESET {setting}")
                if self._setting(setting) != before:
                    self.execute(f"SET {setting} = {quote_text(before)}")

    def expect_groups(self, most: int) -> None:
        # Integer keys of this many bits then index an array, and each thread has a whole one.
        if (bits := (most // self.threads).bit_length() - 1) > self._setting("perfect_ht_threshold"):
            self.set_until_closed("perfect_ht_threshold", str(bits))

    @property
    def threads(self) -> int:
        return int(self._setting("threads"))

    def _setting(self, setting: str) -> Any:
        return self.value(f"SELECT current_setting('{setting}')")

    def _report_progress(self) -> None:
        # Left on, DuckDB's own bar would end up in a script's standard output.
        self.execute("SET enable_progress_bar_print = false")
        if status := progress.watched():
            self.execute("SET enable_progress_bar = true")
            self.cleanup.callback(setattr, status, "percent", status.percent)
            status.percent = self.connection.query_progress

    def _relation(self, native: str) -> duckdb.DuckDBPyRelation:
        """The query with its intervals as text, since Polars has no type with months."""
        relation = self.connection.sql(native)
        types = zip(relation.columns, map(str, relation.types), strict=True)
        intervals = (quote_name(name) for name, spelled in types if spelled == "INTERVAL")
        casts = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in intervals)
        return relation.project(f"* REPLACE ({casts})") if casts else relation

    def _fetch(self, native: str) -> pl.DataFrame:
        frame: pl.DataFrame = self._relation(native).pl()
        return frame

    def value(self, sql: str) -> Any:
        with self.running(sql):
            return self.connection.execute(sql).fetchall()[0][0]

    def _execute(self, native: str) -> None:
        self.connection.execute(native)

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        with self.running(native):
            reader = self._relation(native).to_arrow_reader(rows)
            yield pl.DataFrame(next(reader, None) or reader.schema.empty_table())
            yield from map(pl.DataFrame, reader)

    @contextmanager
    def running(self, native: str) -> Iterator[None]:
        try:
            with super().running(native):
                yield
        except (EngineError, RuntimeError) as error:
            # DuckDB reports Ctrl-C as an error, which a build would record and then carry on from.
            if re.search("^Query interrupted|^INTERRUPT|failed: KeyboardInterrupt", str(error)):
                raise KeyboardInterrupt from error
            raise

    def explain_error(self, error: Exception) -> str:
        message = first_line(error)
        hint = re.search(r"^(Did you mean|Candidate bindings:) .*", str(error), re.MULTILINE)
        return f"{message} {hint[0]}" if hint else message

    def describe(self, sql: str) -> dict[str, str]:
        with self.running(sql):
            relation = self.connection.sql(sql)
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
        return self._temporary("VIEW", native)

    def _temporary(self, kind: str, sql: str) -> str:
        name = self.temporary_name()
        with self.running(sql):
            statements = self.connection.extract_statements(sql)
        if len(statements) != 1:
            raise UsageError(f"Give one SELECT, not {len(statements)} statements.")
        self.execute(f"CREATE TEMP {kind} {name} AS {sql}")
        if not self._disposable:
            self.at_close(f"DROP {kind} IF EXISTS {name}")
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


def _in_memory() -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), Engine.temporary_name())  # DuckDB makes it only if it must.
    connection = duckdb.connect(config={"python_enable_replacements": False, "temp_directory": str(spill)})
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


@cache
def _shared_instance(pid: int) -> duckdb.DuckDBPyConnection:
    """One per process, as starting one takes longer than a small fit. Temporary tables are not shared."""
    return _in_memory()


def _create(path: Path) -> None:
    """Make the file elsewhere and link it in: no crash leaves half a file, and no rival's is replaced."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".r2pipe-") as folder:
            draft = Path(folder, "new.duckdb")
            duckdb.connect(draft, config={"storage_compatibility_version": STORAGE_VERSION}).close()
            with suppress(FileExistsError):
                path.hardlink_to(draft)
    except (OSError, duckdb.Error) as error:
        raise StoreError(f'Cannot create "{path}": {first_line(error)}') from error


def _connect(path: Path, lock_timeout: float, *, write: bool) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + lock_timeout
    while True:
        try:
            return duckdb.connect(path, read_only=not write)
        except duckdb.Error as error:
            if not write and "different configuration" in str(error):
                write = True  # This process has the file open for writing already.
            elif not re.search("Could not set lock|already open in", str(error)):
                raise StoreError(f'Cannot open "{path}": {first_line(error)}') from error
            elif time.monotonic() < deadline:
                progress.announce(f"Waiting for {path.name}")
                time.sleep(LOCK_POLL_SECONDS)
            else:
                holder = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error))
                raise StoreError(
                    f'"{path}" is still locked by {holder[1] if holder else "another process"} after '
                    f"{lock_timeout:g} s. Close that connection, or raise lock_timeout."
                ) from error
