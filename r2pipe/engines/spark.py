"""Spark, in this process or through Spark Connect."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC
from functools import cached_property
from itertools import islice
from typing import Any

import polars as pl
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from r2pipe.engines.base import SIGNED, Engine
from r2pipe.engines.dialects import SPARK
from r2pipe.engines.publishing.spark import SparkPublisher
from r2pipe.errors import StoreError, first_line

_TYPES = {
    "STRING": "VARCHAR", "INT": "INTEGER", "BINARY": "BLOB", "VOID": '"NULL"', "ARRAY<DOUBLE>": "DOUBLE[]",
    "TIMESTAMP": "TIMESTAMP WITH TIME ZONE", "TIMESTAMP_NTZ": "TIMESTAMP",
}  # fmt: skip
# While the engine is open. The first would expand ${...} in a column name or a key, and the second takes
# time exponential in the number of terms.
_SWITCHED_OFF = ("spark.sql.variable.substitute", "spark.sql.constraintPropagation.enabled")


class SparkEngine(Engine):
    dialect = SPARK
    driver_errors = (PySparkException, Py4JError)

    def __init__(self, session: SparkSession) -> None:
        super().__init__()
        self.session = session
        for setting in _SWITCHED_OFF:
            self.cleanup.callback(session.conf.set, setting, str(session.conf.get(setting)))
            session.conf.set(setting, "false")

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

    def frame(self, sql: str) -> DataFrame:
        """The query as a lazy frame, which outlives this engine."""
        with self.running(native := self.translate(sql)):
            return self.session.sql(native)

    def _fetch(self, native: str) -> pl.DataFrame:
        return pl.DataFrame(self.session.sql(native).toArrow())

    def _execute(self, native: str) -> None:
        self.session.sql(native)

    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]:
        with self.running(native):
            frame = self.session.sql(native)
            schema = pl.DataFrame(frame.limit(0).toArrow()).schema
            # Spark hands over an instant as this machine's local time, without saying so.
            zoned = [getattr(dtype, "time_zone", None) for dtype in schema.dtypes()]
            remaining = (
                [
                    value.astimezone(UTC) if zone and value else value
                    for value, zone in zip(row, zoned, strict=True)
                ]
                for row in frame.toLocalIterator()
            )
            yield pl.DataFrame(list(islice(remaining, rows)), schema, orient="row")
            while batch := list(islice(remaining, rows)):
                yield pl.DataFrame(batch, schema, orient="row")

    def describe(self, sql: str) -> dict[str, str]:
        types = {name: spelled.upper() for name, spelled in self.frame(sql).dtypes}
        return {name: _TYPES.get(spelled, spelled) for name, spelled in types.items()}

    def upload(self, frame: pl.DataFrame) -> str:
        with self.running("-- upload"):
            table = frame.cast(SIGNED).to_arrow()  # type: ignore[arg-type]
            # Left to itself, Spark would read a time without a zone in the session's.
            schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            return self.register(self.session.createDataFrame(table, schema))

    def register(self, frame: Any) -> str:
        name = self.temporary_name()
        # Dropping a view uncaches its plan, which must therefore differ from the caller's.
        frame.where("true").createTempView(name)
        self.cleanup.callback(self.session.catalog.dropTempView, name)
        return name

    def materialize(self, sql: str) -> str:
        name = self.register(self.frame(sql))
        self.execute_native(f"CACHE LAZY TABLE {name}")
        return name

    def view(self, native: str) -> str:
        with self.running(native):
            # As a subquery it cannot be a command, which Spark would run at once.
            return self.register(
                self.session.sql(f"SELECT * FROM (\n{self.dialect.without_terminator(native)}\n)")
            )

    def snapshot(self) -> AbstractContextManager[None]:
        return nullcontext()

    def is_table(self, table: exp.Table) -> bool:
        return False  # Without snapshots, only a cached copy keeps the passes on the same rows.

    @cached_property
    def publisher(self) -> SparkPublisher:
        return SparkPublisher(self)
