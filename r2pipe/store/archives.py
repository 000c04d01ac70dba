"""The tables that keep every run, and the history views over them."""

from collections.abc import Iterable, Mapping
from hashlib import sha256

import polars as pl

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.sources.frames import for_sql
from r2pipe.store.ownership import claim, marked, regression
from r2pipe.store.runs import POSITION, RUNS, archive, public
from r2pipe.templates import quote_name

HISTORIES = [suffix for suffix in RESULT_TABLES if suffix != "model"]


def layout_of(name: Name, results: Results) -> str:
    columns = [for_sql(table.clear()).schema for table in results.tables.values()]
    types = [key.column.type for key in results.design.keys]
    return sha256(repr((name.base, columns, types)).encode()).hexdigest()[:12]


def comments(suffix: str, columns: Iterable[str]) -> dict[str, str]:
    known = RESULT_TABLES[suffix].comments()
    return {column: known.get(column, "A group column.") for column in columns}


def append_run(
    engine: Engine, name: Name, results: Results, layout: str, objects: Mapping[str, Existing]
) -> None:
    # Arrow carries a UUID as text, and Spark has no such type.
    uuids = {
        key.name: f"CAST({quote_name(key.name)} AS UUID) AS {quote_name(key.name)}"
        for key in results.design.keys
        if key.column.type == "UUID" and engine.dialect != "spark"
    }
    for suffix, frame in results.tables.items():
        columns = ", ".join(uuids.get(column, quote_name(column)) for column in [POSITION, *frame.columns])
        numbered = for_sql(frame).with_columns(pl.int_range(pl.len()).alias(POSITION))
        select = f"SELECT {columns} FROM {engine.upload(numbered)}"
        claim(objects, [table := archive(name, suffix, layout)], regression(name))
        if table.base not in objects:
            comment = marked(f"The stored runs of {name.base}_{suffix}.", regression(name))
            engine.create_log(table, select, comment, comments(suffix, frame.columns))
        elif not engine.has_transactions:
            engine.delete_run(table, results.run_id)  # What a killed attempt may have left.
        engine.append(table, select)


def delete_run(engine: Engine, name: Name, run_id: str, layout: str) -> None:
    for suffix in RESULT_TABLES:
        engine.delete_run(archive(name, suffix, layout), run_id)


def put_histories(engine: Engine, name: Name, layouts: Iterable[str]) -> None:
    for suffix in HISTORIES:
        tables = (archive(name, suffix, layout).sql for layout in layouts)
        parts = {table: engine.describe(f"SELECT * FROM {table}") for table in tables}
        own = RESULT_TABLES[suffix].dtypes()
        keys = (column for part in parts.values() for column in part if column not in (*own, POSITION))
        types = {}
        for column in [*keys, *own]:
            found = {part[column] for part in parts.values() if column in part}
            types[column] = found.pop() if len(found) == 1 else "VARCHAR"
        log = None if engine.has_transactions else name.sibling(RUNS).sql
        select = engine.translate(engine.render("store/history", parts=parts, types=types, log=log))
        comment = marked(f"Every stored run of {name.base}_{suffix}.", regression(name))
        engine.put("view", public(name, f"{suffix}_history"), select, comment, comments(suffix, types))
