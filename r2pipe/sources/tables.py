"""Tables, views and queries in a database."""

from dataclasses import replace
from typing import Any

from r2pipe.columns import Needs
from r2pipe.engines.base import Engine
from r2pipe.errors import EngineError, UsageError, suggest
from r2pipe.origin import is_query
from r2pipe.sources.rows import Rows


def open_table(engine: Engine, text: Any) -> Rows:
    """`text` is a name or a query, or on Spark a frame."""
    if not isinstance(text, str):
        return Rows.of(engine, engine.register(text), "the frame", stable=False)
    if is_query(text):
        try:
            return Rows.of(engine, engine.view(text), "the query", stable=False)
        except EngineError as error:
            raise UsageError(f"The query cannot run: {error}") from error

    table = engine.dialect.table_name(text)
    relation = table.sql("duckdb", identify=True)
    try:
        stored = engine.is_table(table)
        return Rows.of(engine, relation if stored else engine.source(relation), f'"{text}"', stable=stored)
    except EngineError as error:
        schema = ".".join(filter(None, [table.catalog, table.db])) or None
        names = [name for name in engine.publisher.objects(schema) if not name.startswith("r2pipe_")]
        if table.name.lower() in names:
            raise
        raise UsageError(f'No table "{text}". {suggest(table.name, names)}') from error


def exactly_typed(rows: Rows, needs: Needs, *, whole: bool = False) -> Rows:
    """The rows, with their keys in types that reach Python unrounded. If `whole`, any other ids too."""
    keys = [name for name, use in needs(list(rows.types)).items() if use in ("key", "category", "verbatim")]
    relation = rows.engine.unrounded(rows.relation, keys, list(rows.types) if whole else [])
    if relation == rows.relation:
        return rows
    return replace(rows, relation=relation, types=rows.engine.describe(f"SELECT * FROM {relation}"))
