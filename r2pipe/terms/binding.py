"""Binds users' text to the columns of a source: what a job needs from it, and the terms that result."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from sqlglot import exp

from r2pipe.columns import Kind, Needs, Use, find_column, fold, kind_of, match_column
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.engines.translation import mark_condition
from r2pipe.errors import EngineError, UsageError
from r2pipe.schemas.inputs import check_roles
from r2pipe.schemas.results import RESERVED_NAMES
from r2pipe.spec import Spec
from r2pipe.templates import double, quote_name
from r2pipe.terms import ambiguity, expressions, lags
from r2pipe.terms.design import Column, Design, Form, Key, Label, Lag, Shift, Term, exact_text
from r2pipe.terms.rewriting import Widening, to_sql
from r2pipe.units import SECONDS_PER_DAY

# The relative round-off that a value may carry from the few operations that made it.
DOUBLE_PRECISION = 32 * sys.float_info.epsilon
FLOAT_PRECISION = 4 * 2.0**-23
# A change carries the round-off of its two levels, which may be this many times as large as it is.
CHANGE_PRECISION = 10_000 * DOUBLE_PRECISION


def needs(
    quantities: Iterable[object],
    keys: Iterable[str] = (),
    conditions: Iterable[object] = (),
    categories: Iterable[object] = (),
    time: object = None,
) -> Needs:
    """Whatever is not text stands for an argument that was not given."""
    # A column that stands alone has its role's use. Of several, the last one here decides.
    roles: dict[Use, list[object]] = {
        "value": [*conditions],
        "category": [*categories],
        "key": [*keys],
        "time": [time],
        "quantity": [*quantities],
    }

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        trees = [
            (use, expressions.parse(text, columns))
            for use, texts in roles.items()
            for text in texts
            if isinstance(text, str)
        ]
        found: dict[str, Use] = {name: "value" for _, tree in trees for name in expressions.columns_of(tree)}
        found |= {name: "key" for _, tree in trees for name in expressions.compared_as_text(tree)}
        found |= {name: "text" for _, tree in trees for name in expressions.read_as_text(tree)}
        return found | {tree.name: use for use, tree in trees if isinstance(tree, exp.Column)}

    return uses


def needs_of(spec: Spec) -> Needs:
    def uses(columns: Sequence[str]) -> dict[str, Use]:
        terms = [expressions.split_name(text, columns)[1] for text in spec.x]
        return needs(
            [spec.y, *terms, spec.weight],
            spec.by,
            [spec.where, spec.holdout],
            [*spec.categorical, spec.absorb, spec.cluster],
            spec.time,
        )(columns)

    return uses


def needs_again(design: Design) -> Needs:
    """The needs of a stored design, whose time may have been detected."""
    return needs_of(design.spec.model_copy(update={"time": design.time and design.time.name}))


class Binder:
    """Turns users' text into terms and keys, and collects the source columns that they read."""

    def __init__(self, types: Mapping[str, str]) -> None:
        self.types = types
        self._names = list(types)
        self._roles: list[tuple[str, str, str, str]] = []
        self.columns: dict[str, Column] = {}

    def column(self, name: str) -> Column:
        name = find_column(name, self._names)
        return self.columns.setdefault(
            name, Column(name=name, type=self.types[name], alias=f"c{len(self.columns)}")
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
        """Only a term of x may have a name, and only y and x may use lags."""
        name, text = expressions.split_name(text, self._names) if role == "x" else (None, text)
        written = self._parse(text)
        if role == "x" and name is None:
            ambiguity.refuse_sum(text, written)
        if role not in ("x", "y"):
            expressions.refuse_lags(text, written)
        tree = lags.expand(written)
        columns = self._columns_of(text, tree)
        form = _form(written)
        sql, sql_type = (
            (columns[0].alias, columns[0].type) if form == "column" else self._bind(text, tree, "double")
        )
        kind = kind_of(sql_type)
        self._roles.append((text, written.sql("duckdb"), role, sql_type))
        reads = self._reads(tree)
        return Term(
            name=name or text,
            sql=_as_double(sql, kind) if form == "column" else f"try({_as_double(sql, kind)})",
            kind=kind,
            columns=columns,
            precision=_precision(kind, reads),
            form=form,
            lags=tuple(read for read in reads if read.periods),
            only_lagged=tuple(column for column in columns if Lag(column=column, periods=0) not in reads),
            shift=_shift(written.unnest()),
        )

    def time(self, text: str) -> Term:
        """A column of text is taken for ISO dates, which only the rows can confirm."""
        name = match_column(text, self._names)
        if name is None or kind_of(self.types[name]) != "text":
            return self.term(text, "time")
        column = self.column(name)
        sql = _as_double(f"CAST(nullif(CAST({column.alias} AS VARCHAR), '') AS TIMESTAMP)", "timestamp")
        return Term(
            name=text, sql=sql, kind="timestamp", columns=(column,), precision=DOUBLE_PRECISION, form="column"
        )

    def label(self, text: str, role: str) -> Label:
        tree = self._parse(text)
        expressions.refuse_lags(text, tree)
        columns = self._columns_of(text, tree)
        if isinstance(tree, exp.Column):
            sql, sql_type = to_sql(tree, self.types, {tree.name: columns[0].alias}), columns[0].type
        else:
            sql, sql_type = self._bind(text, tree, "bigint")  # As doubles, large ids would merge.
            sql = f"try({sql})"
        self._roles.append((text, tree.sql("duckdb"), role, sql_type))
        sql = exact_text(sql) if kind_of(sql_type) == "text" else sql
        return Label(name=text, sql=sql, type=sql_type, columns=columns)

    def condition(self, text: object) -> str | None:
        """A condition, as SQL over the source's own column names."""
        if not isinstance(text, str):
            return None
        tree = expressions.parse(text, self._names)
        expressions.refuse_lags(text, tree)
        return mark_condition(to_sql(tree, self.types, {name: quote_name(name) for name in self._names}))

    def check_types(self) -> None:
        check_roles(*self._roles)

    def refuse_ambiguous(self, text: object) -> None:
        if isinstance(text, str) and match_column(text, self._names) is None:
            with expressions.hinted(text, self._names):
                ambiguity.refuse_ambiguous(text)

    def _parse(self, text: str) -> exp.Expr:
        tree = expressions.parse(text, self._names)
        self.refuse_ambiguous(text)
        return tree

    def _columns_of(self, text: str, tree: exp.Expr) -> tuple[Column, ...]:
        expressions.require_row_wise(text, tree)
        return tuple(self.column(name) for name in expressions.columns_of(tree))

    def _reads(self, tree: exp.Expr) -> list[Lag]:
        """Each column of an expression, in each period that it is read. The row's own period is 0."""
        nodes = tree.find_all(exp.Column, bfs=False)
        reads = dict.fromkeys((node.name, node.meta.get(lags.BACK, 0)) for node in nodes)
        return [Lag(column=self.column(name), periods=periods) for name, periods in reads]

    def _bind(self, text: str, tree: exp.Expr, widen: Widening) -> tuple[str, str]:
        """An expression's SQL and type. A blank DuckDB judges it, so it means the same on every engine."""
        reads = self._reads(tree)
        columns = {read.column.name: read.column for read in reads}
        aliases = {name: column.alias for name, column in columns.items()}
        blanks = {column.alias: column.type for column in columns.values()}
        for read in reads:
            blanks |= {read.alias: read.column.type, f"has_lag{read.periods}": "BOOLEAN"}
        nulls = ", ".join(f"CAST(NULL AS {_bindable(blanks[alias])}) AS {alias}" for alias in blanks)

        def bind(widen: Widening) -> tuple[str, str]:
            sql = to_sql(tree, self.types, aliases, widen)
            with DuckDBEngine.private() as engine:
                # WHERE rejects the aggregates and unnesting that sqlglot does not know by name.
                types = engine.describe(f"SELECT {sql} AS v FROM (SELECT {nulls}) WHERE try({sql}) IS NULL")
            return sql, types["v"]

        with suppress(EngineError):
            return bind(widen)
        with expressions.hinted(text, self._names):
            try:
                return bind(None)  # `date + integer`, for one, takes no wider number.
            except EngineError as error:
                held = ", ".join(f'"{column.name}" is {column.type}' for column in columns.values())
                cause = re.sub(r"^\w+ Error: | You might need .*", "", str(error))
                raise UsageError(f'Cannot compute "{text}", where {held}: {cause}') from None


def _form(tree: exp.Expr) -> Form:
    if isinstance(tree, exp.Column):
        return "column"
    return "log" if isinstance(tree, exp.Ln) and isinstance(tree.this, exp.Column) else "expression"


def _shift(tree: exp.Expr) -> Shift | None:
    if not lags.is_call(tree):
        return None
    kind, inner, periods = lags.parts(tree)
    of = inner.name if isinstance(inner, exp.Column) else ambiguity.written(inner)
    return Shift(kind=kind, periods=periods, of=of, form=_form(inner))


def _bindable(sql_type: str) -> str:
    return "VARCHAR" if kind_of(sql_type) == "text" or sql_type == '"NULL"' else sql_type


def _as_double(sql: str, kind: Kind) -> str:
    if kind in ("date", "timestamp"):
        return f"(epoch({sql}) / {double(SECONDS_PER_DAY)})"
    return f"CAST(CAST({sql} AS INTEGER) AS DOUBLE)" if kind == "boolean" else f"CAST({sql} AS DOUBLE)"


def _precision(kind: Kind, reads: Sequence[Lag]) -> float:
    if kind in ("integer", "boolean", "date"):
        return 0.0
    if any(read.column.type == "FLOAT" for read in reads):
        return FLOAT_PRECISION
    return CHANGE_PRECISION if len({read.periods for read in reads}) > 1 else DOUBLE_PRECISION
