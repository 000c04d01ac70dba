"""The SQL that a build would run, worked out on temporary views so that nothing is written."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from r2pipe.engines import connect
from r2pipe.engines.base import Engine
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import R2PipeError, StoreError
from r2pipe.fitting import fit_rows
from r2pipe.guard.query import stored_query
from r2pipe.pipeline.file_sources import read_source
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.results import Results
from r2pipe.sources.tables import open_table

_TEMPORARY = re.compile(r'["`]?r2pipe_tmp_[0-9a-f]+["`]?')


def compiled(graph: Graph, nodes: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    database = graph.config.database
    unbuilt = isinstance(database, Path) and not database.exists()
    wanted = {each.name for node in nodes for each in graph.select(f"+{node.name}")}
    with DuckDBEngine.private() if unbuilt else connect(database, graph.config.settings) as engine:
        rehearsal = _Rehearsal(graph, engine)
        for node in (node for node in graph.nodes.values() if node.name in wanted):
            sql = rehearsal.add(node)
            if node in nodes and sql:
                yield node, sql


class _Rehearsal:
    """A regression's passes depend on its rows, so it is fitted, on temporary views of the nodes before it."""

    def __init__(self, graph: Graph, engine: Engine) -> None:
        self._graph, self._engine = graph, engine
        self._views: dict[str, str] = {}
        self._results: dict[str, Results] = {}

    def add(self, node: Node) -> str | None:
        """The node's SQL, if it has any."""
        graph, engine = self._graph, self._engine
        sql = graph.model_sql(node) if node.kind == "model" and not node.is_python else None
        try:
            if node.kind == "source" and node.settings.path:
                self._views[node.name] = engine.view(
                    engine.translate(read_source(graph, node, engine).select)
                )
            elif node.kind == "source" and node.is_table:
                self._views[node.name] = engine.view(f"SELECT * FROM {node.settings.table}")
            elif sql:
                self._views[node.name] = engine.view(graph.model_sql(node, self._relation))
            elif node.kind == "regression":
                return self._regression(node)
            elif node.kind == "prediction":
                return self._prediction(node)
        except R2PipeError as error:
            return sql or f"-- Not known yet: {' '.join(str(error).split())}"
        return sql

    def _relation(self, name: str) -> str:
        return self._views.get(name) or self._graph.relation(name)

    def _regression(self, node: Node) -> str:
        engine, source = self._engine, node.settings.source
        rows = open_table(engine, self._relation(source))
        if (parent := self._graph.nodes.get(source)) and parent.is_table:
            rows = replace(rows, stable=True)  # The build reads a table here, which needs no copy.
        with engine.snapshot(), _statements() as statements:
            self._results[node.name] = fit_rows(rows, node.settings.spec, None)
        names = {self._views.get(source): self._graph.relation(source)}

        def steady_name(found: re.Match[str]) -> str:
            return names.setdefault(found[0].strip('"`'), f"r2pipe_tmp_{len(names)}")

        # The other statements look up types and settings.
        passes = dict.fromkeys(sql.strip() for sql in statements if re.search(r"\bWITH\b|^CREATE", sql))
        note = "-- Each r2pipe_tmp table is a copy of the rows, or holds each group's results so far.\n"
        return note + _TEMPORARY.sub(steady_name, "\n;\n".join(passes))

    def _prediction(self, node: Node) -> str:
        settings = node.settings
        if (results := self._results.get(settings.regression)) is None:
            raise StoreError(f'"{settings.regression}" cannot be fitted before its input has been built.')
        return stored_query(
            results.design,
            self._graph.relation(settings.source),
            self._graph.target(settings.regression),
            self._engine.dialect,
            settings.on_extrapolation,
            settings.with_residuals,
        )


@contextmanager
def _statements() -> Iterator[list[str]]:
    """The statements that engines run inside the block."""
    log, statements = logging.getLogger("r2pipe.sql"), []
    level, shown = log.level, log.isEnabledFor(logging.DEBUG)

    def keep(record: logging.LogRecord) -> bool:
        statements.append(record.getMessage())
        return shown

    log.addFilter(keep)
    log.setLevel(logging.DEBUG)
    try:
        yield statements
    finally:
        log.setLevel(level)
        log.removeFilter(keep)
