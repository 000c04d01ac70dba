"""The one way in: frames, files, tables and queries all become `Rows` on an engine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from r2pipe.columns import Needs, Use
from r2pipe.engines import connect, is_spark
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.origin import Origin
from r2pipe.settings import Resources
from r2pipe.sources import files, frames, tables
from r2pipe.sources.rows import Rows


@contextmanager
def open_rows(
    origin: Origin,
    needs: Needs,
    resources: Resources,
    *,
    whole: bool = False,
    dates: bool = False,
    tolerant: bool = False,
) -> Iterator[Rows]:
    """The rows, unchanging while open. They have at least the needed columns, and all of them if `whole`.

    If `tolerant`, a file's unreadable values are listed in the column UNREAD instead of being an error.
    """
    source: Any = origin.source

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        needed = needs(columns)
        return {name: needed.get(name, "spare") for name in columns} if whole else needed

    def choose(columns: Sequence[str]) -> list[str]:
        return list(uses(columns))

    with ExitStack() as stack:
        if is_spark(source) or (isinstance(source, str) and not origin.is_file):
            engine = stack.enter_context(
                connect(source.sparkSession if is_spark(source) else origin.connection, resources)
            )
            stack.enter_context(engine.snapshot())
            rows = tables.open_table(engine, source)
            needs(list(rows.types))
            yield rows
            return
        private = stack.enter_context(DuckDBEngine.private(resources))
        if origin.is_file:
            yield files.open_files(private, os.fspath(source), uses, origin.reading, tolerant=tolerant)
        elif frames.is_frame(source):
            yield frames.open_frame(private, frames.to_polars(source, choose))
        else:
            yield frames.open_stream(private, source, choose)
