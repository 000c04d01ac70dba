"""Translates DuckDB SQL for PostgreSQL and Spark: sqlglot, plus what it gets wrong or cannot know."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import sqlglot
from sqlglot import exp

from r2pipe.errors import UsageError

if TYPE_CHECKING:
    from r2pipe.engines.dialects import Dialect

_DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week", exp.WeekOfYear: "week",
    exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfYear: "doy", exp.Hour: "hour", exp.Minute: "minute",
    exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow",
}  # fmt: skip

# The functions that a term may use away from DuckDB. sqlglot would translate many more, some wrongly.
_TESTED: tuple[type[exp.Expr], ...] = (
    exp.Abs, exp.And, exp.Case, exp.Cast, exp.Ceil, exp.Coalesce, exp.Cos, exp.Exp, exp.Extract, exp.Floor,
    exp.Greatest, exp.If, exp.Least, exp.Length, exp.Ln, exp.Log, exp.Lower, exp.Nullif, exp.Or, exp.Pi,
    exp.Pow, exp.Round, exp.Sign, exp.Sin, exp.Sqrt, exp.TimeToUnix, exp.Try, exp.TryCast, exp.UnixToTime,
    exp.Upper, *_DATE_PARTS,
)  # fmt: skip
_ARITHMETIC = (exp.Mul, exp.Div, exp.Sub)
_REWRITTEN: tuple[type[exp.Expr], ...] = (
    exp.Func,
    exp.AtTimeZone,
    exp.IntDiv,
    exp.Mod,
    exp.Bracket,
    exp.Column,
    *_ARITHMETIC,
)
# PostgreSQL inlines a step's columns at every use, and so repeats their work. OFFSET 0 stops that.
_FENCED_STEPS = (
    "terms", "bases", "models", "deviations", "coordinates", "scaled", "residuals", "errors", "measured",
    "judged", "predicted",
)  # fmt: skip

Native = Callable[..., exp.Expr]


@lru_cache(maxsize=64)
def translate(sql: str, target: "Dialect") -> str:
    dialect = target.name

    def native(name: str, *arguments: exp.Expr | str) -> exp.Expr:
        texts = [each if isinstance(each, str) else each.sql(dialect) for each in arguments]
        return exp.Var(this=target.spellings[name].format(*texts, all=", ".join(texts)))

    tree = sqlglot.parse_one(sql, read="duckdb")
    # Indenting would change a name or a value that holds a line break.
    pretty = not any("\n" in node.name for node in tree.find_all(exp.Identifier, exp.Literal))
    # Children come before parents, and each node's context is noted before anything under it changes.
    nodes = [(node, _note(node, dialect)) for node in tree.dfs() if isinstance(node, _REWRITTEN)]
    for node, note in reversed(nodes):
        changed = _guarded(node, note, native) if note.in_try else None
        changed = changed or _corrected(node, note, native, dialect)
        if changed is not None:
            node.replace(changed)
    for step in tree.find_all(exp.CTE) if dialect == "postgres" else ():
        if step.alias in _FENCED_STEPS:
            step.this.set("offset", exp.Offset(expression=exp.Literal.number(0)))
    return tree.sql(dialect, copy=False, comments=False, pretty=pretty)


@dataclass(frozen=True)
class _Note:
    """What is known of a node while it is still DuckDB's."""

    in_try: bool
    real_operands: list[str]
    of_dates: bool
    of_condition: bool


def _note(node: exp.Expr, dialect: str) -> _Note:
    if in_try := node.find_ancestor(exp.Try) is not None:
        _require_tested(node, dialect)
    sides = {side: node.args[side] for side in ("this", "expression") if isinstance(node, _ARITHMETIC)}
    inner = node.this.unnest() if isinstance(node, exp.Cast) else None
    return _Note(
        in_try=in_try,
        real_operands=[side for side, operand in sides.items() if in_try and _is_real(operand)],
        of_dates=all(isinstance(side, exp.Cast) and side.to.is_type("date") for side in sides.values()),
        of_condition=isinstance(inner, exp.Predicate | exp.Connector | exp.Not),
    )


def _require_tested(node: exp.Expr, dialect: str) -> None:
    if isinstance(node, exp.Func) and not isinstance(node, _TESTED) and node.name.lower() != "epoch_us":
        name = node.sql("duckdb").partition("(")[0].lower()
        raise UsageError(f"{name} is not supported in a term on {dialect}. Compute it as a column first.")


def _is_real(operand: exp.Expr) -> bool:
    """Whether this is a double that may be huge or tiny."""
    doubles = (
        cast for cast in operand.find_all(exp.Cast) if cast.to.is_type("double") and cast.find(exp.Column)
    )
    return any(doubles) and operand.find(exp.Interval) is None


def _guarded(node: exp.Expr, note: _Note, native: Native) -> exp.Expr | None:
    """Inside try(): the same value where DuckDB has one, and NULL elsewhere."""
    if isinstance(node, exp.Mul | exp.Div):
        for side in note.real_operands:
            node.set(side, native("moderate", node.args[side]))
    match node:
        case exp.Div() | exp.IntDiv() | exp.Mod():
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        case exp.Ln():
            node.set("this", native("positive", node.this))
        case exp.Log():
            side = "expression" if node.expression else "this"
            node.set(side, native("positive", node.args[side]))
        case exp.Sqrt():
            node.set("this", native("not_negative", node.this))
        case exp.Exp():
            return native("exp", exp.paren(node.this))
        case exp.Pow():
            return native("pow", exp.cast(node.this, "double"), exp.cast(node.expression, "double"))
        case exp.TryCast() if node.to.is_type("double"):
            return native("to_double", node.this)
    return None


def _corrected(node: exp.Expr, note: _Note, native: Native, dialect: str) -> exp.Expr | None:
    match node:
        case exp.Try():
            return exp.paren(node.this, copy=False)
        case exp.Anonymous() if node.name.lower() in ("isfinite", "hash", "error", "whole_row"):
            return native(node.name.lower(), *node.expressions)
        case exp.Format() if digits := re.fullmatch(r"%\.(\d+)g", node.name):
            return native("significant", node.expressions[0], digits[1])
        case exp.Anonymous() if node.name.lower() == "epoch_us" and isinstance(node.parent, exp.UnixToTime):
            return native("utc", node.expressions[0])
        case exp.UnixToTime():
            return (
                native("from_millis", node.this) if node.args["scale"] == exp.UnixToTime.MILLIS else node.this
            )
        case exp.TimeToUnix():
            return native("epoch", native("utc", node.this) if dialect == "spark" else node.this)
        case exp.Collate() if node.expression.name == "C":
            return native("bytewise", node.this)
        case exp.AtTimeZone():
            raise UsageError(f"AT TIME ZONE is not supported on {dialect}. Compute it as a column first.")
        case exp.Typeof():
            return native("typeof", node.this)
        case exp.ApproxDistinct():
            return native("approx_count", node.this)
        case exp.Column() if node.is_star and node.table == "input_row":
            return native("fields", node.table)
        case exp.Bracket() if node.expressions[0].is_int:
            return native("entry", node.this, node.expressions[0])
        case exp.Sub() if note.of_dates:
            return native("days_between", node.this, node.expression)
        case exp.Log():
            base, value = (
                (node.this, node.expression) if node.expression else (exp.Literal.number(10), node.this)
            )
            logs = [exp.Ln(this=exp.cast(each, "double")) for each in (value, base)]
            return exp.paren(exp.Div(this=logs[0], expression=logs[1], typed=True))
        case exp.Round():
            return native("round", node.this, node.args.get("decimals") or "0")
        case exp.Mod():
            return native("mod", node.this, node.expression)
        case exp.IntDiv():
            return native("quotient", node.this, node.expression)
        case exp.Cast() if (
            node.to.is_type(*exp.DataType.INTEGER_TYPES) and dialect == "spark" and not note.of_condition
        ):
            if not isinstance(node.this, exp.Literal | exp.Null):  # Spark would cut off what DuckDB rounds.
                node.set("this", native("nearest", exp.cast(node.this, "double")))
        case exp.Extract():
            return _date_part(node.name.lower(), node.expression, native)
        case _ if type(node) in _DATE_PARTS:
            return _date_part(_DATE_PARTS[type(node)], node.this, native)
    return None


def _date_part(part: str, value: exp.Expr, native: Native) -> exp.Expr:
    if part not in _DATE_PARTS.values():
        raise UsageError(f"The date part {part} is supported on DuckDB only. Compute it as a column first.")
    return native(part, value) if part in ("dow", "isodow") else native("part", value, part.upper())


def mark_condition(sql: str) -> str:
    """Marks a user's condition, as try() marks a term. DuckDB drops the cast, and can still push it down."""
    return f"CAST(({sql}) AS BOOLEAN)"
