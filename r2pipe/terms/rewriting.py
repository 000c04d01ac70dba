"""A user's expression as SQL that means the same on every engine and in every time zone."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

import sqlglot
from sqlglot import exp

from r2pipe.columns import kind_of
from r2pipe.terms.expressions import columns_of, map_columns
from r2pipe.terms.lags import BACK

# The type in which a column's arithmetic is done, where that changes nothing but the risk of overflow.
Widening = Literal["double", "bigint"] | None

# A date, local time or instant as a time in UTC without a zone. It leaves a local time as it is.
_IN_UTC = "make_timestamp(epoch_us({}))"

# Under these alone, turning an operand into a double changes nothing but the risk of overflow.
_REAL_ARITHMETIC = (
    exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Pow, exp.Neg, exp.Paren, exp.Ln, exp.Log, exp.Sqrt, exp.Exp,
    exp.Abs, exp.Coalesce, exp.Greatest, exp.Least, exp.Case, exp.If,
)  # fmt: skip


def to_sql(
    tree: exp.Expr, types: Mapping[str, str], aliases: Mapping[str, str], widen: Widening = None
) -> str:
    """SQL that reads each column through its alias, sees times in UTC, and does not overflow integers."""

    def convert(node: exp.Column) -> exp.Expr:
        column, kind = aliases[node.name], kind_of(types[node.name])
        if back := node.meta.get(BACK):
            column += f"_lag{back}"
        if _is_zoned(node, types) and _changes_zone(node.parent):
            column = f"to_timestamp(epoch({column}))"
        elif kind == "timestamp":
            column = _IN_UTC.format(column)
        elif kind == "date":
            column = f"CAST({_IN_UTC.format(column)} AS DATE)"
        elif widen == "double" and kind in ("integer", "number") and _only_real_arithmetic_above(node):
            column = f"CAST({column} AS DOUBLE)"
        elif widen and kind == "integer" and isinstance(node.parent, exp.Add | exp.Sub | exp.Mul):
            # Unlike a cast, this leaves a new row's 2.5 alone.
            column = f"({column} + CAST(0 AS BIGINT))"
        return sqlglot.parse_one(column, read="duckdb")

    def adjust(node: exp.Expr) -> exp.Expr:
        if template := _wrapping(node, types):
            wrapper = sqlglot.parse_one(template.format("?"), read="duckdb")
            next(wrapper.find_all(exp.Placeholder)).replace(node)
            return wrapper
        moment = _instant(node, beside_time=id(node.find_ancestor(exp.Predicate)) in time_tests)
        return node if moment is None else exp.cast(exp.Literal.string(str(moment)), "timestampntz")

    root = exp.Paren(this=tree.copy())
    time_tests = {
        id(test)
        for test in root.find_all(exp.Predicate)
        if any(kind_of(types[name]) == "timestamp" for name in columns_of(test))
    }
    # A node's children are replaced together, since replacing one item of a list takes as long as the list.
    nodes = [node for node in root.walk(prune=_is_select) if not _is_select(node)]
    for parent in reversed(nodes):
        exp.replace_children(parent, adjust)
    return map_columns(root.this.pop(), convert).sql("duckdb", comments=False)


def _is_select(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select)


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


def _instant(node: exp.Expr, *, beside_time: bool) -> datetime | None:
    """The UTC time of a literal that has a zone, by its type or by an offset beside a time column."""
    if isinstance(node, exp.Cast) and node.to.is_type("timestamptz") and not _changes_zone(node.parent):
        text, typed = node.this, True
    elif beside_time:
        text, typed = node, False
    else:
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
    while node.parent is not None:
        if not isinstance(node := node.parent, _REAL_ARITHMETIC):
            return False
    return True
