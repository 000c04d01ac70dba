"""The tables that keep every run. A run stays as it was written, and gains newer columns as it is read."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile

import polars as pl

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.sources.frames import for_sql
from r2pipe.store.ownership import claim, marked, regression
from r2pipe.templates import quote_name, quote_text

# The tables for people to read. The others are for scoring, and call their group columns g0, g1 and so on.
READABLE = [suffix for suffix in RESULT_TABLES if not suffix.endswith("model")]
# An archive's own column, which keeps the order of a run's rows.
POSITION = "r2pipe_position"


def layout_of(name: Name, results: Results) -> str:
    """Runs whose tables have the same columns and types share a layout, and so their archives."""
    columns = [for_sql(table.clear()).schema for table in results.tables.values()]
    types = [key.column.type for key in results.design.keys]
    return sha256(repr((name.base, columns, types)).encode()).hexdigest()[:12]


def comments(suffix: str, columns: Iterable[str]) -> dict[str, str]:
    known, columns = RESULT_TABLES[suffix].comments(), list(columns)
    # Of the columns that could be a result's, the last is: the group columns come first.
    results = {_declared(column): column for column in columns}
    texts = {column: known[declared] for declared, column in results.items() if declared in known}
    return {column: texts.get(column, "A group column.") for column in columns}


def _declared(column: str) -> str:
    """A result column's name in its schema."""
    return re.sub("(_result)+$", "", column)


def split_columns(
    suffix: str, columns: Iterable[str], keys: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """A stored table's group columns, and its result columns by their names in the schema."""
    columns = [column for column in columns if column != POSITION]
    leading = list(
        takewhile(keys.__contains__ if suffix in READABLE else re.compile(r"g\d+").fullmatch, columns)
    )
    return leading, {_declared(column): column for column in columns[len(leading) :]}


def uploaded(
    engine: Engine, results: Results, suffix: str, *, rows: bool = True, numbered: bool = False
) -> str:
    """A query for one of a run's tables, read from memory."""
    frame = for_sql(results.tables[suffix] if rows else results.tables[suffix].clear())
    uuids = []  # Arrow carries them as text.
    if engine.dialect.has_uuid and suffix in READABLE:
        keys, _ = split_columns(suffix, frame.columns, results.design.key_names)
        uuids = [key.name for key in results.design.keys if key.column.type == "UUID" and key.name in keys]
    if numbered:
        frame = frame.with_row_index(POSITION).cast({POSITION: pl.Int64})
    columns = (
        f"CAST({quote_name(column)} AS UUID) AS {quote_name(column)}"
        if column in uuids
        else quote_name(column)
        for column in frame.columns
    )
    return f"SELECT {', '.join(columns)} FROM {engine.upload(frame)}"


def no_rows(engine: Engine, results: Results, suffix: str) -> str:
    """A query with a table's columns that reads nothing, so that a view can be made of it."""
    types = engine.describe(uploaded(engine, results, suffix))
    return engine.render("store/history", parts={}, types=types)


@dataclass(frozen=True)
class Archives:
    """A regression's archives: one for each result table and layout. `objects` are those of its schema."""

    engine: Engine
    name: Name
    objects: Mapping[str, Existing]

    def table(self, suffix: str, layout: str) -> Name:
        return self.name.sibling(f"r2pipe_{suffix}_{layout}")

    def relation(self, suffix: str, layout: str) -> str:
        return self.engine.publisher.relation(self.table(suffix, layout))

    def has(self, suffix: str, layout: str) -> bool:
        return self.table(suffix, layout).base in self.objects

    def append(self, results: Results, layout: str) -> "Archives":
        """Store a run's tables that have rows. Returns the archives as they then are."""
        publisher, owner, created = self.engine.publisher, regression(self.name), {}
        for suffix, frame in results.tables.items():
            claim(self.objects, [table := self.table(suffix, layout)], owner)
            if frame.is_empty():
                continue
            select = uploaded(self.engine, results, suffix, numbered=True)
            if not self.has(suffix, layout):
                comment = marked(f"The stored runs of {self.name.base}_{suffix}.", owner)
                publisher.create_log(table, select, comment, comments(suffix, frame.columns))
                created[table.base] = Existing("table", comment)
            elif not self.engine.dialect.has_transactions:
                publisher.delete_run(table, results.run_id)  # What a killed attempt may have left.
            publisher.append(table, select)
        return Archives(self.engine, self.name, {**self.objects, **created})

    def delete(self, run_id: str, layout: str) -> None:
        for suffix in RESULT_TABLES:
            if self.has(suffix, layout):
                self.engine.publisher.delete_run(self.table(suffix, layout), run_id)

    def select(self, suffix: str, run_id: str, layout: str, columns: Sequence[str] = ()) -> str:
        listed = ", ".join(map(quote_name, columns)) or "*"
        return f"SELECT {listed} FROM {self.relation(suffix, layout)} WHERE run_id = {quote_text(run_id)}"

    def read(self, run_id: str, layout: str, keys: Sequence[str]) -> list[pl.DataFrame]:
        """A run's tables. Columns that are newer than the run are NULL, and tables without an archive are empty."""
        tables: dict[str, pl.DataFrame] = {}
        for suffix, schema in RESULT_TABLES.items():
            if self.has(suffix, layout):
                found = self.engine.query(self.select(suffix, run_id, layout)).sort(POSITION)
            else:
                found = tables["summary" if suffix in READABLE else "model"][:0, : len(keys)]
            leading, stored = split_columns(suffix, found.columns, keys)
            columns = (
                found[stored[declared]].alias(name)
                if declared in stored
                else pl.Series(name, dtype=schema.dtypes()[declared]).extend_constant(None, found.height)
                for declared, name in schema.names(leading).items()
            )
            tables[suffix] = pl.DataFrame([*(found[key] for key in leading), *columns])
        # Format 1 has each group's sigma in the summary alone.
        tables["model"] = tables["model"].with_columns(pl.col("sigma").fill_null(tables["summary"]["sigma"]))
        return list(tables.values())
