"""A project's file sources: how they get into the database, and in which types."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandera.polars as pa
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from r2pipe.columns import Use, find_column, fold
from r2pipe.engines.base import Engine
from r2pipe.origin import Origin
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.reading import Reading
from r2pipe.sources import contracts, open_rows
from r2pipe.sources.audit import declared
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_name
from r2pipe.terms import expressions

# Of a column's roles, the first one here decides its use.
_USES: dict[str, Use] = {
    "key": "key",
    "category": "category",
    "term": "quantity",
    "time": "time",
    "computed": "value",
    "label": "key",
    "untraced": "untraced",
}
_TEXT_FUNCTIONS = (exp.Trim, exp.Upper, exp.Lower, exp.DPipe, exp.Concat, exp.ConcatWs)
_GROUPINGS = (exp.Group, exp.Window, exp.Distinct, exp.Tuple)


def read_source(graph: Graph, node: Node, engine: Engine) -> Rows:
    """A file source's rows, staged in the engine."""
    config = graph.config
    reading = Reading.model_validate(node.settings.model_dump(include=set(Reading.model_fields)))
    origin = Origin(config.folder / Path(node.settings.path).expanduser(), reading=reading)
    uses = ColumnUses(graph, node)
    needs = contracts.with_contract(uses, node.contract) if node.contract else uses
    with open_rows(
        origin, needs, config.settings, whole=True, dates=uses.seeks_time, tolerant=node.quarantines
    ) as rows:
        staged = Rows.of(engine, engine.load(rows.spooled()), f'"{node.name}"')
    return replace(staged, from_text=rows.from_text)


def as_declared(rows: Rows, contract: pa.DataFrameSchema | None) -> Rows:
    """Valid rows of a text file in their contract's types, so that these never depend on the night's values."""
    if not (contract and rows.from_text):
        return rows
    types = {name: contracts.sql_type_of(column) for name, column in declared(contract, rows.types)}
    columns = (
        f"CAST({quote_name(name)} AS {types[name]}) AS {quote_name(name)}"
        if types.get(name)
        else quote_name(name)
        for name in rows.types
    )
    return Rows.of(rows.engine, f"(SELECT {', '.join(columns)} FROM {rows.relation}) AS declared", rows.label)


class ColumnUses:
    """How the nodes below a source use its columns, followed by name through the models that rename them."""

    def __init__(self, graph: Graph, source: Node) -> None:
        nodes = graph.select(f"{source.name}+")
        self._roles: dict[str, set[str]] = defaultdict(set)
        # The names that models give a column's values, and the names that they give to something new.
        self._renamed: dict[str, set[str]] = defaultdict(set)
        self._computed: set[str] = set()
        self._untraced_code = ""
        for node in nodes:
            self._add(graph, node)
        made = {node.name for node in nodes}
        self._is_scored = any(node.kind == "prediction" and node.settings.source in made for node in nodes)
        self.seeks_time = any(node.kind == "regression" and node.settings.time is None for node in nodes)

    def __call__(self, columns: Sequence[str]) -> dict[str, Use]:
        return {name: self._use(name, columns) for name in columns}

    def _use(self, name: str, columns: Sequence[str]) -> Use:
        names, pending = set(), [fold(name)]
        while pending:
            names.add(each := pending.pop())
            pending += self._renamed[each] - names
        roles = {role for each in names for role in self._roles[each]}
        if names & self._computed:
            roles -= {"term", "time"}  # A model makes the term of that name, perhaps by parsing this column.
        if re.search(rf"(?<!\w){re.escape(fold(name))}(?!\w)", self._untraced_code):
            roles.add("untraced")
        if roles == {"selected"} and not self._is_scored:
            roles.add("untraced")
        if use := next((use for role, use in _USES.items() if role in roles), None):
            find_column(name, columns)  # It must be the only one of that name.
        return use or ("spare" if self._is_scored else "unmentioned")

    def _add(self, graph: Graph, node: Node) -> None:
        self._add_terms(
            "computed", [text for test in node.settings.tests for text in (test.expect, test.where)]
        )
        if node.is_python:
            self._untraced_code += f"{fold(node.code)}\n"
        elif node.kind == "model":
            sql = graph.model_sql(node)
            try:
                self._add_sql(sqlglot.parse_one(sql, read=graph.dialect.name))
            except (SqlglotError, RecursionError):
                self._untraced_code += f"{fold(sql)}\n"
        elif node.kind != "source":
            fit: Any = (node if node.kind == "regression" else graph.nodes[node.settings.regression]).settings
            self._add_terms("key", fit.by)
            self._add_terms("category", [*fit.categorical, fit.absorb, fit.cluster])
            self._add_terms("term", [fit.y, *(expressions.split_name(text)[1] for text in fit.x), fit.weight])
            self._add_terms("time", [fit.time])
            self._add_terms("computed", [fit.where, fit.holdout])

    def _add_terms(self, role: str, texts: Iterable[object]) -> None:
        """A column that stands alone has this role. Text that parses as an expression may still be a name."""
        for text in (text for text in texts if isinstance(text, str)):
            self._roles[fold(text)].add(role)
            if isinstance(tree := expressions.syntax_tree(text), exp.Column):
                self._roles[fold(tree.name)].add(role)
            elif tree:
                self._add_sql(tree)

    def _add_sql(self, tree: exp.Expr) -> None:
        for column in tree.find_all(exp.Column):
            name, (outer, as_text) = fold(column.name), _first_use(column)
            if isinstance(outer, exp.Alias):
                self._renamed[name].add(fold(outer.alias))
            # A copy has no query around it, so its columns count as its own.
            if as_text or (
                isinstance(outer, exp.EQ | exp.NEQ | exp.In | exp.Like)
                and expressions.compared_as_text(outer.copy())
            ):
                role = "label"
            elif isinstance(outer, exp.Alias | exp.Select):
                role = "selected"
            elif isinstance(outer, _GROUPINGS) or (isinstance(outer, exp.EQ) and not outer.find(exp.Literal)):
                role = "untraced"
            else:
                role = "computed"
            self._roles[name].add(role)
            if (
                role != "selected"
                and (alias := column.find_ancestor(exp.Alias))
                and fold(alias.alias) == name
            ):
                self._computed.add(name)


def _first_use(column: exp.Column) -> tuple[exp.Expr | None, bool]:
    """The nearest node around a column that does more than hand it on, and whether it arrives there as text."""
    outer, as_text = column.parent, False
    while outer is not None:
        if isinstance(outer, _TEXT_FUNCTIONS) or (
            isinstance(outer, exp.Cast) and outer.is_type(*exp.DataType.TEXT_TYPES)
        ):
            as_text = True
        elif not isinstance(outer, exp.Paren | exp.Coalesce):
            break
        outer = outer.parent
    return outer, as_text
