"""The only code that talks to a database."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from r2pipe.engines.base import Engine
from r2pipe.engines.concurrency import refuse_forked_process
from r2pipe.engines.dialects import DUCKDB, POSTGRES, SPARK, Dialect
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import UsageError, require_extra
from r2pipe.settings import Resources

# Text that names a database some other way than as a file: after a scheme, or as key=value settings.
_ADDRESS = re.compile(r"\s*(\w[\w+.-]+:|:)|.*://|[^/\\]*:.*@|[\w\s]+=(?![^\s;=]*\.(duckdb|db)$)", re.DOTALL)


def is_spark(value: Any) -> bool:
    """Whether this is a Spark session or frame. Asking by class would import Spark."""
    return any(cls.__module__.startswith("pyspark.sql") for cls in type(value).__mro__)


def _is_duckdb(value: Any) -> bool:
    # Not by class, since dbt hands its models a wrapper around the connection.
    return hasattr(value, "query_progress")


def dialect_of(target: Any) -> Dialect:
    if is_spark(target) or (isinstance(target, str) and target == "spark"):
        return SPARK
    if isinstance(target, str) and target.startswith(("postgresql://", "postgres://")):
        return POSTGRES
    if isinstance(target, str | os.PathLike):
        _require_path(os.fspath(target))
    if isinstance(target, str | os.PathLike) or _is_duckdb(target):
        return DUCKDB
    raise UsageError(
        f"A {type(target).__name__} is not a database. Give a DuckDB file or connection, a postgresql:// URL "
        "or a SparkSession."
    )


def _require_path(text: str) -> None:
    """The message never repeats the text, which may hold a password."""
    if scheme := re.match(r"[\w+.:-]+?://", text):
        problem = f'"{scheme[0]}" is not supported.'
    elif text.startswith(":memory:") or not text.strip():
        problem = "A database in memory would be gone when the call ends, unless you pass its connection."
    elif _ADDRESS.match(text):
        problem = "The database looks like a connection string. If it is a file, put ./ before its name."
    else:
        return
    raise UsageError(f"{problem} Use a DuckDB file, postgresql://user:password@host/database or spark.")


def located(database: str, folder: Path) -> str | Path:
    """A database as a settings file in `folder` names it."""
    return folder / Path(database).expanduser() if dialect_of(database) is DUCKDB else database


@contextmanager
def connect(
    target: Any, resources: Resources, *, write: bool = False, create: bool = True
) -> Iterator[Engine]:
    """An engine for a path, a URL or an open connection. What the caller opened stays open."""
    refuse_forked_process()
    with _open(target, resources, write, create) as engine:
        yield engine


def _open(target: Any, resources: Resources, write: bool, create: bool) -> Engine:
    dialect = dialect_of(target)
    if dialect is POSTGRES:
        require_extra("psycopg", "postgres")
        from r2pipe.engines.postgres import PostgresEngine

        return PostgresEngine(target, resources)
    if dialect is SPARK:
        require_extra("pyspark", "spark")
        from r2pipe.engines.spark import SparkEngine

        return SparkEngine(target) if is_spark(target) else SparkEngine.from_configuration(write=write)
    if _is_duckdb(target):
        return DuckDBEngine.borrow(target, resources)
    return DuckDBEngine.open(Path(target).expanduser(), resources, write=write, create=write and create)
