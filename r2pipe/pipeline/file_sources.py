"""A project's file sources: how their columns are typed, and how they get into the database."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl

from r2pipe.columns import Needs, Use, find_column, fold
from r2pipe.engines.base import Engine
from r2pipe.origin import Origin
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.reading import Reading
from r2pipe.sources import contracts, open_rows
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_name


def read_source(graph: Graph, node: Node, engine: Engine) -> Rows:
    """A file source's rows, staged in the engine."""
    config = graph.config
    reading = Reading.model_validate(node.settings.model_dump(include=set(Reading.model_fields)))
    origin = Origin(config.folder / Path(node.settings.path).expanduser(), reading=reading)
    needs = _needs_downstream(graph, node)
    if node.contract:
        needs = contracts.with_contract(needs, node.contract)
    with open_rows(origin, needs, config.settings, whole=True, tolerant=node.quarantines) as rows:
        staged = Rows.of(engine, engine.load(rows.spooled()), f'"{node.name}"')
    return replace(staged, from_text=rows.from_text)


def as_declared(rows: Rows, contract: pa.DataFrameSchema | None) -> Rows:
    """Valid rows of a text file in their contract's types, so that these never depend on the night's values."""
    if not (contract and rows.from_text):
        return rows
    types = {
        name: _sql_type(contracts.dtype_of(column))
        for name, column in contracts.declared(contract, rows.types)
    }
    columns = (
        f"CAST({quote_name(name)} AS {types[name]}) AS {quote_name(name)}"
        if types.get(name)
        else quote_name(name)
        for name in rows.types
    )
    return Rows.of(rows.engine, f"(SELECT {', '.join(columns)} FROM {rows.relation}) AS declared", rows.label)


def _sql_type(dtype: Any) -> str | None:
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision}, {dtype.scale})"
    if dtype is not None and dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    return "DATE" if dtype == pl.Date else "TIMESTAMP" if dtype == pl.Datetime else None


def _needs_downstream(graph: Graph, source: Node) -> Needs:
    """A column is in use if a node that depends on the source mentions it. Only then can it be an error."""
    nodes = graph.select(f"{source.name}+")
    fits: list[Any] = [node.settings for node in nodes if node.kind == "regression"]
    fits += [graph.nodes[node.settings.regression].settings for node in nodes if node.kind == "prediction"]
    keys = {fold(name) for fit in fits for name in (*fit.by, *fit.categorical)}
    texts = [node.code if node.is_python else graph.model_sql(node) for node in nodes if node.kind == "model"]
    texts += [test.expect for test in source.settings.tests]
    texts += [text for fit in fits for text in (fit.y, *fit.x, fit.time, fit.weight, fit.where, fit.holdout)]
    mentioned = fold("\n".join(text for text in texts if isinstance(text, str)))

    def use(name: str, columns: Sequence[str]) -> Use:
        if fold(name) not in keys and not (
            name and re.search(rf"(?<!\w){re.escape(fold(name))}(?!\w)", mentioned)
        ):
            return "unmentioned"
        find_column(name, columns)  # It must be the only one of that name.
        return "key" if fold(name) in keys else "value"

    return lambda columns: {name: use(name, columns) for name in columns}
