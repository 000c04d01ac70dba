"""The only code that talks to a database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from r2pipe.engines.base import Engine
from r2pipe.engines.dialects import DUCKDB, POSTGRES, SPARK, Dialect
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import UsageError, require_extra
from r2pipe.settings import Resources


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
    if isinstance(target, str) and "://" in target:
        raise UsageError(
            f'"{target.partition("://")[0]}://" is not supported. Use a DuckDB file, postgresql:// or spark.'
        )
    if isinstance(target, str | os.PathLike) or _is_duckdb(target):
        return DUCKDB
    raise UsageError(
        f"A {type(target).__name__} is not a database. Give a DuckDB file or connection, a postgresql:// URL "
        "or a SparkSession."
    )


@contextmanager
def connect(
    target: Any, resources: Resources, *, write: bool = False, create: bool = True
) -> Iterator[Engine]:
    """An engine for a path, a URL or an open connection. What the caller opened stays open."""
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
        if resources.memory_limit:  # DuckDB reports it rounded, so it could not be put back exactly.
            raise UsageError("On your own connection, set memory_limit yourself: SET memory_limit = '4GB'.")
        return DuckDBEngine(target).limited(resources)
    return DuckDBEngine.open(Path(target).expanduser(), resources, write=write, create=write and create)
