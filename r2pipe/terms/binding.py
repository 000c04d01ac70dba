"""Binds a spec to the columns of a source: what the job needs from it, and the design that results."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from sqlglot import exp

from r2pipe.columns import Kind, Needs, Use, find_column, fold, kind_of, match_column
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import EngineError, UsageError, suggest
from r2pipe.schemas.inputs import check_roles
from r2pipe.schemas.results import RESERVED_NAMES
from r2pipe.spec import Spec
from r2pipe.templates import double, quote_name
from r2pipe.terms import expressions
from r2pipe.terms.design import Category, Column, Design, Key, Label, Term
from r2pipe.units import SECONDS_PER_DAY

# The relative round-off that a value may carry from the few operations that made it.
DOUBLE_PRECISION = 32 * sys.float_info.epsilon
FLOAT_PRECISION = 4 * 2.0**-23


def needs(
    quantities: Iterable[object], labels: Iterable[object] = (), conditions: Iterable[object] = ()
) -> Needs:
    """The needs of a job that computes these quantities, by these labels, under these conditions.

    Whatever is not text stands for an argument that was not given.
    """
    given = [[text for text in each if isinstance(text, str)] for each in (quantities, labels, conditions)]

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        computed, grouped, tested = ([expressions.parse(text, columns) for text in each] for each in given)
        trees = [*computed, *tested, *grouped]
        found: dict[str, Use] = {name: "value" for tree in trees for name in expressions.columns_of(tree)}
        found.update({name: "key" for tree in trees for name in expressions.compared_as_text(tree)})
        found.update({tree.name: "key" for tree in grouped if isinstance(tree, exp.Column)})
        found.update({tree.name: "quantity" for tree in computed if isinstance(tree, exp.Column)})
        return found

    return uses


def needs_of(spec: Spec) -> Needs:
    return needs(
        [spec.y, *spec.x, spec.weight, spec.time or None],
        [*spec.by, *spec.categorical, spec.absorb, spec.cluster],
        [spec.where, spec.holdout],
    )


class Binder:
    """Turns users' text into terms and keys, and collects the source columns that they read."""

    def __init__(self, types: Mapping[str, str]) -> None:
        self._types = types
        self._names = list(types)
        self._roles: list[tuple[str, str, str]] = []
        self.columns: dict[str, Column] = {}

    def column(self, name: str) -> Column:
        name = find_column(name, self._names)
        return self.columns.setdefault(
            name, Column(name=name, type=self._types[name], alias=f"c{len(self.columns)}")
        )

    def keys(self, names: Sequence[str]) -> tuple[Key, ...]:
        taken = {fold(name) for name in names}
        keys = []
        for name in names:
            renamed = name
            while fold(renamed) in RESERVED_NAMES or (renamed != name and fold(renamed) in taken):
                renamed += "_key"
            keys.append(Key(name=renamed, column=self.column(name)))
        return tuple(keys)

    def term(self, text: str, role: str) -> Term:
        tree = expressions.parse(text, self._names)
        expressions.require_row_wise(text, tree)
        columns = tuple(self.column(name) for name in expressions.columns_of(tree))
        form: Literal["column", "log", "expression"]
        if isinstance(tree, exp.Column):
            form, sql, sql_type = "column", columns[0].alias, columns[0].type
        else:
            form = "log" if expressions.is_natural_log(tree) else "expression"
            sql, sql_type = self._bind_expression(text, tree, columns)
        kind = kind_of(sql_type)
        self._roles.append((text, role, sql_type))
        return Term(
            name=text,
            sql=_as_double(sql, kind) if form == "column" else f"try({_as_double(sql, kind)})",
            kind=kind,
            columns=columns,
            precision=_precision(kind, columns),
            form=form,
        )

    def label(self, text: str, role: str) -> Label:
        tree = expressions.parse(text, self._names)
        expressions.require_row_wise(text, tree)
        columns = tuple(self.column(name) for name in expressions.columns_of(tree))
        if isinstance(tree, exp.Column):
            sql_type = columns[0].type
            sql = expressions.to_sql(tree, self._types, {tree.name: columns[0].alias}, widen=False)
        else:
            sql, sql_type = self._bind_expression(text, tree, columns)
            sql = f"try({sql})"
        if kind_of(sql_type) == "text":
            sql = f"(CAST({sql} AS VARCHAR) COLLATE C)"
        self._roles.append((text, role, sql_type))
        return Label(name=text, sql=sql, type=sql_type, columns=columns)

    def condition(self, text: object) -> str | None:
        """A `where` or `holdout` condition, as SQL over the source's own column names."""
        if not isinstance(text, str):
            return None
        names = {name: quote_name(name) for name in self._names}
        return expressions.to_sql(expressions.parse(text, self._names), self._types, names, widen=False)

    def check_types(self) -> None:
        check_roles(*self._roles)

    def _bind_expression(self, text: str, tree: exp.Expr, columns: Sequence[Column]) -> tuple[str, str]:
        """An expression's SQL and type. A blank DuckDB judges it, so it means the same on every engine."""
        aliases = {column.name: column.alias for column in columns}
        nulls = ", ".join(f"CAST(NULL AS {_bindable(column.type)}) AS {column.alias}" for column in columns)

        def bind(*, widen: bool) -> tuple[str, str]:
            sql = expressions.to_sql(tree, self._types, aliases, widen=widen)
            with DuckDBEngine.private() as engine:
                # WHERE rejects the aggregates and unnesting that sqlglot does not know by name.
                types = engine.describe(f"SELECT {sql} AS v FROM (SELECT {nulls}) WHERE try({sql}) IS NULL")
            return sql, types["v"]

        try:
            return bind(widen=True)
        except EngineError:
            try:
                return bind(widen=False)  # `date + integer`, for one, takes no wider number.
            except EngineError as error:
                held = ", ".join(f'"{column.name}" is {column.type}' for column in columns)
                cause = re.sub(r"^\w+ Error: | You might need .*", "", str(error))
                raise UsageError(f'Cannot compute "{text}", where {held}: {cause}') from None


def _bindable(sql_type: str) -> str:
    return "VARCHAR" if kind_of(sql_type) == "text" or sql_type == '"NULL"' else sql_type


def _as_double(sql: str, kind: Kind) -> str:
    if kind in ("date", "timestamp"):
        return f"(epoch({sql}) / {double(SECONDS_PER_DAY)})"
    return f"CAST(CAST({sql} AS INTEGER) AS DOUBLE)" if kind == "boolean" else f"CAST({sql} AS DOUBLE)"


def _precision(kind: Kind, columns: Sequence[Column]) -> float:
    if kind in ("integer", "boolean", "date"):
        return 0.0
    return FLOAT_PRECISION if any(column.type == "FLOAT" for column in columns) else DOUBLE_PRECISION


def bind(spec: Spec, binder: Binder) -> Design:
    """The design, short of the categories' levels, which only the rows can tell."""
    keys = binder.keys(spec.by)
    numeric = tuple(binder.term(text, "x") for text in spec.x)
    categories = tuple(Category(**dict(binder.label(name, "categorical"))) for name in spec.categorical)
    outcome = binder.term(spec.y, "y")
    weight = binder.term(spec.weight, "weight") if spec.weight else None
    time = binder.term(spec.time, "time") if spec.time else None
    absorb = None if spec.absorb is None else binder.label(spec.absorb, "absorb")
    cluster = None if spec.cluster is None else binder.label(spec.cluster, "cluster")

    if outcome.sql in (term.sql for term in numeric):
        raise UsageError(f'"{spec.y}" is both y and a term of x, which would fit perfectly and mean nothing.')
    for name in () if isinstance(spec.margin, str) else spec.margin:
        if match_column(name, spec.x) is None:
            raise UsageError(f'margin names "{name}", which is not a term of x. {suggest(name, spec.x)}')

    terms = (*numeric, outcome)
    plain = {term.columns[0] for term in terms if term.form == "column"}
    behind = dict.fromkeys(column for term in terms for column in term.columns if column not in plain)
    inputs = [binder.term(column.name, "x") for column in behind if column.kind not in ("text", "other")]
    binder.check_types()
    return Design(
        spec=spec,
        keys=keys,
        outcome=outcome,
        numeric=numeric,
        categories=categories,
        inputs=tuple(inputs),
        weight=weight,
        time=time,
        cluster=cluster,
        absorb=absorb,
    )
