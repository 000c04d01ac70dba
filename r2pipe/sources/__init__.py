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
from r2pipe.sources.dates import with_dates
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

    If `dates`, they also have each other column that holds dates, and none of those is ever an error.
    If `tolerant`, a file's unreadable values are listed in the column UNREAD instead of being an error.
    """
    source: Any = origin.source

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        needed = needs(columns)
        return {name: needed.get(name, "spare") for name in columns} if whole else needed

    with ExitStack() as stack:
        if is_spark(source) or (isinstance(source, str) and not origin.is_file):
            engine = stack.enter_context(
                connect(source.sparkSession if is_spark(source) else origin.connection, resources)
            )
            stack.enter_context(engine.snapshot())
            yield tables.exactly_typed(tables.open_table(engine, source), needs, whole=whole)
            return
        private = stack.enter_context(DuckDBEngine.private(resources))
        if origin.is_file:
            rows = files.open_files(
                private, os.fspath(source), uses, origin.reading, dates=dates, tolerant=tolerant
            )
        elif frames.is_frame(source):
            source = frames.with_named_index(source) if dates or not whole else source
            dated = frames.date_columns(source) if dates else []
            rows = frames.open_frame(private, frames.to_polars(source, lambda names: [*uses(names), *dated]))
        else:
            rows = frames.open_stream(private, source, lambda names: list(uses(names)), dates=dates)
        if not rows.from_text:
            others: dict[str, Use] = dict.fromkeys(rows.types if dates else (), "spare")
            rows = with_dates(rows, others | needs(list(rows.types)), origin.reading)
        yield rows
