"""The SQL that a build would run, worked out on temporary views so that nothing is written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from r2pipe.engines import connect
from r2pipe.engines.base import Engine, Name
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import R2PipeError
from r2pipe.guard import scoring
from r2pipe.passes.prepare import scanner_for
from r2pipe.passes.records import all_pairs
from r2pipe.passes.totals import Sums
from r2pipe.pipeline.file_sources import read_source
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.steps import spec_of
from r2pipe.sources.tables import open_table
from r2pipe.store.runs import public
from r2pipe.terms.design import Design


def compiled(graph: Graph, nodes: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    database = graph.config.database
    unbuilt = isinstance(database, Path) and not database.exists()
    wanted = {each.name for node in nodes for each in graph.select(f"+{node.name}")}
    with DuckDBEngine.private() if unbuilt else connect(database, graph.config.settings) as engine:
        plan = _Plan(graph, engine)
        for node in (node for node in graph.nodes.values() if node.name in wanted):
            sql = plan.add(node)
            if node in nodes and sql:
                yield node, sql


class _Plan:
    def __init__(self, graph: Graph, engine: Engine) -> None:
        self._graph, self._engine = graph, engine
        self._stand_ins: dict[str, str] = {}
        self._designs: dict[str, Design] = {}

    def add(self, node: Node) -> str | None:
        """The node's SQL. A regression's depends on its input's types, so the nodes before it get stand-ins."""
        graph = self._graph
        sql = graph.model_sql(node) if node.kind == "model" and not node.is_python else None
        try:
            if node.kind == "source" and node.settings.path:
                self._stand_ins[node.name] = read_source(graph, node, self._engine).relation
            elif node.kind == "source":
                self._stand_ins[node.name] = self._engine.view(f"SELECT * FROM {node.settings.table}")
            elif sql:
                self._stand_ins[node.name] = self._engine.view(graph.model_sql(node, self._stand_ins))
            elif node.kind == "regression":
                return self._regression(node)
            elif node.kind == "prediction":
                return self._prediction(node)
        except R2PipeError as error:
            return sql or f"-- Not known until its input has been built: {' '.join(str(error).split())}"
        return sql

    def _regression(self, node: Node) -> str:
        engine, name = self._engine, node.settings.source
        relation = self._graph.relation(name)
        rows = open_table(engine, self._stand_ins.get(name, relation))
        scanner = scanner_for(replace(rows, stable=True), spec_of(node))
        self._designs[node.name] = scanner.design
        k = len(scanner.design.variables)
        sql = engine.translate(scanner.render(Sums([0.0] * k, all_pairs(k))))
        if stand_in := self._stand_ins.get(name):
            sql = sql.replace(engine.quoted(Name(stand_in)), relation)
        return f"{sql}\n-- The later passes join these rows to each group's solution."

    def _prediction(self, node: Node) -> str:
        settings = node.settings
        if (design := self._designs.get(settings.regression)) is None:
            raise R2PipeError(f'"{settings.regression}" is not known yet.')
        model = public(self._graph.target(settings.regression), "model").sql
        guard = scoring.Guard.of_any_run(design)
        return scoring.query_text(
            design,
            guard,
            self._graph.relation(settings.source),
            model,
            self._engine.dialect,
            settings.on_extrapolation,
        )
