"""Spark, in this process or through Spark Connect."""

import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC
from functools import cached_property, partial
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from r2pipe.engines.base import SIGNED, Engine
from r2pipe.engines.dialects import SPARK
from r2pipe.engines.publishing.spark import SparkPublisher
from r2pipe.errors import EngineError, StoreError, first_line

_TYPES = {
    "STRING": "VARCHAR", "INT": "INTEGER", "BINARY": "BLOB", "VOID": '"NULL"', "ARRAY<DOUBLE>": "DOUBLE[]",
    "TIMESTAMP": "TIMESTAMP WITH TIME ZONE", "TIMESTAMP_NTZ": "TIMESTAMP",
}  # fmt: skip
_DRIVER_ERRORS = (PySparkException, Py4JError)
# Expands ${...} anywhere in a statement, even in a column's name or a key.
_SUBSTITUTION = "spark.sql.variable.substitute"
# Takes time exponential in the number of terms.
_CONSTRAINT_PROPAGATION = "spark.sql.constraintPropagation.enabled"

_switching = threading.RLock()
_switch_users: Counter[str] = Counter()
_switch_back: defaultdict[str, ExitStack] = defaultdict(ExitStack)


class SparkEngine(Engine):
    dialect = SPARK
    driver_errors = _DRIVER_ERRORS

    def __init__(self, session: SparkSession) -> None:
        super().__init__()
        self.session = session
        # What each temporary view shows, as a frame that needs no temporary view itself.
        self._frames: dict[str, Callable[[], DataFrame]] = {}
        self._tag = self.temporary_name()
        self.cleanup.enter_context(self._switched_off(_CONSTRAINT_PROPAGATION))
        session.addTag(self._tag)
        self.cleanup.callback(_if_allowed, session.removeTag, self._tag)

    @contextmanager
    def _switched_off(self, setting: str) -> Iterator[None]:
        """Inside, a setting is false if the session allows. Threads share it, so the last one out restores it."""
        conf = self.session.conf
        try:
            with _switching, suppress(*_DRIVER_ERRORS):
                _switch_users[setting] += 1
                if (before := conf.get(setting, None)) != "false":
                    conf.set(setting, "false")
                    undo = (
                        partial(conf.unset, setting) if before is None else partial(conf.set, setting, before)
                    )
                    _switch_back[setting].callback(_if_allowed, undo)
            yield
        finally:
            with _switching:
                _switch_users[setting] -= 1
                if not _switch_users[setting]:
                    _switch_back[setting].close()

    @classmethod
    def from_configuration(cls, *, write: bool) -> "SparkEngine":
        """The active session, or a new one as Spark's own configuration defines it."""
        active = SparkSession.getActiveSession()
        session = active or SparkSession.builder.getOrCreate()
        forgetful = (
            session.conf.get("spark.sql.catalogImplementation") == "in-memory"
            and session.catalog.currentCatalog() == "spark_catalog"
        )
        if write and forgetful and not active:
            raise StoreError(
                "Spark is configured with an in-memory catalog, so the results would be lost when this "
                "process ends. Set spark.sql.catalogImplementation to hive, or a default catalog."
            )
        return cls(session)

    def explain_error(self, error: Exception) -> str:
        raised = re.search(r"\[USER_RAISED_EXCEPTION\] (.*?)(?: SQLSTATE: \w+)?$", str(error), re.MULTILINE)
        return raised[1] if raised else first_line(error)[:500]

    @contextmanager
    def running(self, native: str) -> Iterator[None]:
        earlier = sys.exception()
        try:
            with super().running(native):
                yield
        except (KeyboardInterrupt, EngineError) as error:
            # PySpark may report Ctrl-C as a failed job, which a build would record and then carry on from.
            cause: BaseException | None = error
            while cause not in (None, earlier) and not isinstance(cause, KeyboardInterrupt):
                cause = cause and cause.__context__
            if cause in (None, earlier):
                raise
            _if_allowed(self.session.interruptTag, self._tag)  # The cluster would go on working.
            raise KeyboardInterrupt from None

    def define_view(self, native: str) -> None:
        """Run a statement that stores a query. Spark parses that again at each use, as it is parsed now."""
        with self._switched_off(_SUBSTITUTION) if "${" in native else nullcontext():
            self.execute_native(native)

    def _escaped(self, native: str) -> str:
        """The statement, such that it is itself again once Spark has expanded its variables."""
        if "${" in native:
            with suppress(*_DRIVER_ERRORS):
                if self.session.conf.get(_SUBSTITUTION) == "false":
                    return native
        return native.replace("${", "$${r2pipe_empty}{")

    def _sql(self, native: str) -> DataFrame:
        return self.session.sql(self._escaped(native))

    def frame(self, sql: str) -> DataFrame:
        # Spark Connect looks a view up only when the frame runs, so the views' own frames go into the plan.
        with self.running(native := self.translate(sql)):
            frames = {name: frame() for name, frame in self._frames.items() if name in native}
            if not frames:
                return self._sql(native)
            template = self._escaped(native).replace("{", "{{").replace("}", "}}")
            for name in frames:
                template = template.replace(name, f"{{{name}}}")
            return self.session.sql(template, None, **frames)

    def _fetch(self, native: str) -> pl.DataFrame:
        return pl.DataFrame(self._sql(native).toArrow())

    def _execute(self, native: str) -> None:
        self._sql(native)

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        with self.running(native):
            frame = self._sql(native)
            schema, remaining = frame.limit(0).toArrow().schema, frame.toLocalIterator()
            yield _to_frame(list(islice(remaining, rows)), schema)
            while batch := list(islice(remaining, rows)):
                yield _to_frame(batch, schema)

    def describe(self, sql: str) -> dict[str, str]:
        types = {
            name: re.sub(r" COLLATE [\w.]+", "", spelled.upper())
            for name, spelled in self.native_types(sql).items()
        }
        return {name: _TYPES.get(spelled, spelled) for name, spelled in types.items()}

    def native_types(self, sql: str) -> dict[str, str]:
        with self.running(native := self.translate(sql)):
            return dict(self._sql(native).dtypes)

    def upload(self, frame: pl.DataFrame) -> str:
        with self.running("-- upload"):
            table = frame.cast(SIGNED).to_arrow()  # type: ignore[arg-type]
            # Left to itself, Spark would read a time without a zone in the session's.
            schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            return self.register(self.session.createDataFrame(table, schema))

    def register(self, frame: Any) -> str:
        name = self.temporary_name()
        with self.running(f"-- register {name}"):
            # Dropping a view uncaches its plan, which must therefore differ from the caller's.
            (own := frame.where("true")).createTempView(name)
        self.cleanup.callback(_if_allowed, self.session.catalog.dropTempView, name)
        self._frames[name] = lambda: own
        self.cleanup.callback(self._frames.pop, name)
        return name

    def materialize(self, sql: str) -> str:
        with self.running(native := self.translate(sql)):
            name = self.register(self._sql(native))
        self._frames[name] = partial(self.frame, sql)
        with suppress(EngineError):  # Serverless sessions have no cache. Each pass then reads the source.
            self.execute_native(f"CACHE LAZY TABLE {name}")
        return name

    def view(self, native: str) -> str:
        with self.running(native):
            # As a subquery it cannot be a command, which Spark would run at once.
            return self.register(self._sql(f"SELECT * FROM (\n{self.dialect.without_terminator(native)}\n)"))

    def snapshot(self) -> AbstractContextManager[None]:
        return nullcontext()

    def is_table(self, table: exp.Table) -> bool:
        return False  # Without snapshots, only a cached copy keeps the passes on the same rows.

    @cached_property
    def publisher(self) -> SparkPublisher:
        return SparkPublisher(self)


def _to_frame(rows: Sequence[Row], schema: pa.Schema) -> pl.DataFrame:
    columns = []
    for position, field in enumerate(schema):
        values = [row[position] for row in rows]
        # Spark hands over an instant as this machine's local time, without saying so.
        if getattr(field.type, "tz", None):
            values = [value and value.astimezone(UTC) for value in values]
        columns.append(pa.array(values, field.type))
    return pl.DataFrame(pa.table(columns, schema.names))


def _if_allowed(action: Callable[..., object], *arguments: str) -> None:
    """Tidying up must not hide the result, or the error, of the work before it."""
    with suppress(*_DRIVER_ERRORS):
        action(*arguments)
