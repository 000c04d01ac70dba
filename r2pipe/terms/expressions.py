"""Users' column names and SQL expressions: parsed, checked and rewritten to use fixed column names."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from r2pipe.columns import find_column, kind_of, match_column
from r2pipe.errors import UsageError, suggest

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A date, local time or instant as a time in UTC without a zone. It leaves a local time as it is.
_IN_UTC = "make_timestamp(epoch_us({}))"

_VOLATILE = (
    exp.Rand, exp.Uuid, exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtime,
    exp.Localtimestamp, exp.CurrentUser, exp.CurrentSchema, exp.CurrentDatabase, exp.NextValueFor,
)  # fmt: skip
_VOLATILE_NAMES = {
    "now", "today", "get_current_timestamp", "get_current_time", "transaction_timestamp", "nextval",
    "current_localtimestamp", "current_localtime", "currval", "gen_random_uuid", "uuidv4", "uuidv7",
    "getvariable", "current_setting", "getenv", "setseed", "ago",
}  # fmt: skip

# Under these alone, turning an operand into a double changes nothing but the risk of overflow.
_REAL_ARITHMETIC = (
    exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Pow, exp.Neg, exp.Paren, exp.Ln, exp.Log, exp.Sqrt, exp.Exp,
    exp.Abs, exp.Coalesce, exp.Greatest, exp.Least, exp.Case, exp.If,
)  # fmt: skip


def parse(text: str, columns: Sequence[str]) -> exp.Expr:
    """`text` as the column of that name, or else as an expression with its columns spelled as in `columns`."""
    if (column := match_column(text, columns)) is not None:
        return exp.column(column, quoted=True)
    tree = _parse(text)
    if tree is None:
        raise UsageError(
            f'"{text}" is neither a column nor a valid SQL expression. {suggest(text, filter(None, columns))}'
        )

    def spell(node: exp.Column) -> exp.Expr:
        name, *fields = (part.name for part in node.parts)
        spelled = exp.column(find_column(name, columns), quoted=True)
        return exp.Dot.build([spelled, *map(exp.to_identifier, fields)]) if fields else spelled

    return _map_columns(tree, spell)


@lru_cache(maxsize=1024)
def _parse(text: str) -> exp.Expr | None:
    try:
        statements = sqlglot.parse(text, read="duckdb")
    except SqlglotError:
        return None
    tree = statements[0] if len(statements) == 1 else None
    if not isinstance(tree, exp.Condition | exp.Subquery | exp.AtTimeZone):
        return None
    return None if isinstance(tree, exp.Column) and tree.is_star else tree


def _is_own_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and node.find_ancestor(exp.Select) is None


def _map_columns(tree: exp.Expr, change: Callable[[exp.Column], exp.Expr]) -> exp.Expr:
    return tree.transform(lambda node: change(node) if _is_own_column(node) else node)


def columns_of(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(node.name for node in tree.dfs() if _is_own_column(node)))


def is_volatile(tree: exp.Expr) -> bool:
    return any(isinstance(node, _VOLATILE) for node in tree.walk()) or any(
        call.name.lower() in _VOLATILE_NAMES or (call.name.lower() == "age" and len(call.expressions) == 1)
        for call in tree.find_all(exp.Anonymous)
    )


def require_row_wise(text: str, tree: exp.Expr) -> None:
    problems = {
        "a subquery": tree.find(exp.Query),
        "a window function": tree.find(exp.Window),
        "an aggregate": tree.find(exp.AggFunc),
        "a function whose value changes between calls": is_volatile(tree),
    }
    if problem := next((name for name, found in problems.items() if found), None):
        raise UsageError(
            f'"{text}" uses {problem}, so a new row could not be scored with it. '
            "Compute it as a column first."
        )
    if not columns_of(tree):
        raise UsageError(f'"{text}" uses no column. Put a column name that holds spaces in double quotes.')


def is_natural_log(tree: exp.Expr) -> bool:
    return isinstance(tree, exp.Ln) and isinstance(tree.this, exp.Column)


def compared_as_text(tree: exp.Expr) -> list[str]:
    """The columns that are tested against a string other than a date, as in `version = '1.10'`."""
    return [
        test.this.name
        for test in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike)
        if _is_own_column(test.this)
        and any(value.is_string and not _DATE.match(value.name) for value in test.find_all(exp.Literal))
    ]


def to_sql(tree: exp.Expr, types: Mapping[str, str], aliases: Mapping[str, str], *, widen: bool) -> str:
    """SQL that reads each column through its alias, sees times in UTC, and does not overflow integers."""

    def convert(node: exp.Column) -> exp.Expr:
        column, kind = aliases[node.name], kind_of(types[node.name])
        if _is_zoned(node, types) and _changes_zone(node.parent):
            column = f"to_timestamp(epoch({column}))"
        elif kind == "timestamp":
            column = _IN_UTC.format(column)
        elif kind == "date":
            column = f"CAST({_IN_UTC.format(column)} AS DATE)"
        elif widen and kind in ("integer", "number") and _only_real_arithmetic_above(node):
            column = f"CAST({column} AS DOUBLE)"
        elif widen and kind == "integer" and isinstance(node.parent, exp.Add | exp.Sub | exp.Mul):
            # Unlike a cast, this leaves a new row's 2.5 alone.
            column = f"({column} + CAST(0 AS BIGINT))"
        return sqlglot.parse_one(column, read="duckdb")

    # An outer node is replaced by one that holds it, so the columns inside are still there to convert.
    root = exp.Paren(this=tree.copy())
    for node in reversed(list(root.this.walk(prune=lambda node: isinstance(node, exp.Select)))):
        if template := _wrapping(node, types):
            wrapper = sqlglot.parse_one(template.format("?"), read="duckdb")
            node.replace(wrapper)
            next(wrapper.find_all(exp.Placeholder)).replace(node)
        elif (moment := _instant(node, types)) is not None:
            node.replace(exp.cast(exp.Literal.string(str(moment)), "timestampntz"))
    return _map_columns(root.this.pop(), convert).sql("duckdb", comments=False)


def _is_zoned(node: exp.Expr, types: Mapping[str, str]) -> bool:
    return isinstance(node, exp.Column) and types[node.name] == "TIMESTAMP WITH TIME ZONE"


def _changes_zone(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.AtTimeZone) or (
        isinstance(node, exp.Anonymous) and node.name.lower() == "timezone"
    )


def _wrapping(node: exp.Expr, types: Mapping[str, str]) -> str | None:
    """What makes a truth value count as 0 or 1, and an instant read the same in every session's zone."""
    if isinstance(node.parent, exp.Add | exp.Sub | exp.Mul | exp.Div):
        inner = node.unnest()
        named = isinstance(inner, exp.Column) and kind_of(types[inner.name]) == "boolean"
        if named or isinstance(inner, exp.Predicate | exp.Connector | exp.Not):
            return "CAST(CAST({} AS INTEGER) AS DOUBLE)"
    is_now = isinstance(node, exp.CurrentTimestamp) or (
        isinstance(node, exp.Anonymous) and node.name.lower() == "now"
    )
    return _IN_UTC if (is_now or _changes_zone(node)) and not _changes_zone(node.parent) else None


def _instant(node: exp.Expr, types: Mapping[str, str]) -> datetime | None:
    """The UTC time of a literal that has a zone, by its type or by an offset beside a time column."""
    if isinstance(node, exp.Cast) and node.to.is_type("timestamptz") and not _changes_zone(node.parent):
        text, typed = node.this, True
    else:
        text, typed = node, False
        test = node.find_ancestor(exp.Predicate)
        if not test or all(kind_of(types[name]) != "timestamp" for name in columns_of(test)):
            return None
    try:
        moment = datetime.fromisoformat(text.name) if text.is_string else None
    except ValueError:
        return None
    if moment is None or moment.tzinfo is None:
        return moment if typed else None
    in_cast = isinstance(node.parent, exp.Cast)
    return None if in_cast and not typed else moment.astimezone(UTC).replace(tzinfo=None)


def _only_real_arithmetic_above(node: exp.Expr) -> bool:
    parent = node.parent
    return parent is None or (isinstance(parent, _REAL_ARITHMETIC) and _only_real_arithmetic_above(parent))
