"""The only code that talks to a database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from r2pipe.engines.base import Engine
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import UsageError
from r2pipe.spec import Resources


@contextmanager
def connect(target: Any, resources: Resources, *, write: bool = False, create: bool = True) -> Iterator[Engine]:
    """An engine for a path, a URL or an open connection. What the caller opened stays open."""
    with _engine(target, resources, write=write, create=write and create) as engine:
        yield engine


def _engine(target: Any, resources: Resources, *, write: bool, create: bool) -> Engine:
    if isinstance(target, DuckDBPyConnection):
        return DuckDBEngine(target).limited(resources)
    if isinstance(target, str) and "://" in target:
        raise UsageError(f'"{target.partition("://")[0]}://" is not a database that r2pipe knows.')
    if isinstance(target, str | os.PathLike):
        return DuckDBEngine.open(Path(target).expanduser(), resources, write=write, create=create)
    raise UsageError(f"A {type(target).__name__} is not a connection. Give a DuckDB file or connection.")
