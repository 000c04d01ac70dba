"""What users' SQL may hold away from DuckDB. sqlglot would translate far more, some of it wrongly.

tests/test_translation.py compares each of these with DuckDB.
"""

import re
from typing import Literal

from sqlglot import exp

from r2pipe.errors import UsageError

Origin = Literal["term", "condition"]

DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week", exp.WeekOfYear: "week",
    exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfYear: "doy", exp.Hour: "hour", exp.Minute: "minute",
    exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow",
}  # fmt: skip
COMPARISONS = (
    exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In,
)  # fmt: skip
INTEGER_BITS = {exp.DataType.Type.SMALLINT: 16, exp.DataType.Type.INT: 32, exp.DataType.Type.BIGINT: 64}

_SYNTAX = (
    exp.Column, exp.Identifier, exp.Dot, exp.Literal, exp.Null, exp.Boolean, exp.Paren, exp.Var, exp.DataType,
    exp.DataTypeParam, exp.Try,
)  # fmt: skip
_LOGIC = (
    exp.And, exp.Or, exp.Not, exp.Is, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least,
    *COMPARISONS,
)  # fmt: skip
_NUMBERS = (
    exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Pow, exp.Abs, exp.Sign, exp.Ceil,
    exp.Floor, exp.Exp, exp.Ln, exp.Log, exp.Sqrt, exp.Sin, exp.Cos, exp.Pi, exp.IsNan, exp.IsInf,
)  # fmt: skip
_TEXT = (
    exp.Like, exp.ILike, exp.Escape, exp.Length, exp.Lower, exp.Upper, exp.DPipe, exp.StartsWith, exp.EndsWith,
    exp.Contains,
)  # fmt: skip
_TIMES = (exp.TimeToUnix, exp.CurrentDate, exp.CurrentTimestamp, *DATE_PARTS)
# Only a condition can hold these, since a term must give a new row one value.
_QUERIES = (
    exp.Subquery, exp.Select, exp.From, exp.Table, exp.TableAlias, exp.Alias, exp.Where, exp.Exists, exp.Star,
    exp.Rand, exp.Filter, exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median, exp.Stddev,
    exp.StddevSamp, exp.PercentileCont,
)  # fmt: skip
ALWAYS = frozenset((*_SYNTAX, *_LOGIC, *_NUMBERS, *_TEXT, *_TIMES, *_QUERIES))
_CAST_TYPES = ("double", "float", "decimal", "boolean", "text", "varchar", "date", "timestampntz")
_SHORT_UNITS = {"dayofweek": "dow", "dayofweekiso": "isodow", "dayofyear": "doy"}
_INTERVAL = re.compile(r"(-?\d+ (year|month|week|day|hour|minute|second)s? ?)+", re.IGNORECASE)


def require_supported(node: exp.Expr, origin: Origin, dialect: str) -> None:
    if not _is_supported(node):
        shown = node.sql("duckdb")
        if isinstance(node, exp.Cast):
            shown = f"{shown.partition('(')[0]} to {node.to.sql('duckdb')}"
        elif isinstance(node, exp.AtTimeZone):
            shown = "AT TIME ZONE"
        elif isinstance(node, exp.Func):
            shown = shown.partition("(")[0].lower()
        if isinstance(node, exp.Round | exp.Substring | exp.Trim) or unit_of(node):
            shown += " with these arguments"
        raise UsageError(
            f"{shown} is not supported in a {origin} on {dialect}. Compute it as a column first."
        )


def _is_supported(node: exp.Expr) -> bool:
    match node:
        case exp.TryCast():
            return node.to.is_type("double", *INTEGER_BITS)
        case exp.Cast():
            return node.to.is_type(*_CAST_TYPES, *INTEGER_BITS)
        case exp.Round():
            return all(digits.is_int for digits in _others(node))
        case exp.Substring():
            return all(each.is_int and each.to_py() > 0 for each in _others(node))
        case exp.Trim():
            return not node.expression and not node.args.get("position")
        case exp.Collate():
            return bool(node.expression.name == "C")
        case exp.Distinct():
            return isinstance(node.parent, exp.Count | exp.Select) and not node.args.get("on")
        case exp.Interval():
            return bool(_INTERVAL.fullmatch(f"{node.name} {node.text('unit')}"))
        case exp.DateDiff():
            return unit_of(node) in ("year", "quarter", "month", "day")
        case exp.TimestampTrunc() | exp.DateTrunc():
            return unit_of(node) in ("year", "quarter", "month", "week", "day", "hour", "minute")
        case exp.Extract() | exp.Anonymous() if unit_of(node):
            return unit_of(node) in DATE_PARTS.values()
        case exp.UnixToTime():
            return node.args.get("scale") == exp.UnixToTime.MILLIS or node.this.name.lower() == "epoch_us"
        case exp.Anonymous() if node.name.lower() == "epoch_us":
            return (
                isinstance(node.parent, exp.UnixToTime)
                and node.parent.args.get("scale") == exp.UnixToTime.MICROS
            )
        case exp.Anonymous():
            return node.name.lower() in ("isfinite", "now")
    return type(node) in ALWAYS


def _others(node: exp.Expr) -> list[exp.Expr]:
    return [child for child in node.iter_expressions() if child is not node.this]


def unit_of(node: exp.Expr) -> str:
    """The part of a date that a function takes, cuts off at or counts, or "" for other nodes."""
    match node:
        case exp.Extract():
            unit = node.name
        case exp.Anonymous() if node.name.lower() in ("date_part", "datepart") and node.expressions:
            unit = node.expressions[0].name if node.expressions[0].is_string else "?"
        case exp.DateDiff() | exp.TimestampTrunc() | exp.DateTrunc():
            unit = node.text("unit")
        case _:
            unit = DATE_PARTS.get(type(node), "")
    return _SHORT_UNITS.get(unit.lower(), unit.lower())


def is_date(node: exp.Expr) -> bool:
    """Whether this is known to be a date. r2pipe.terms casts every date column, so that it is."""
    match node.unnest():
        case exp.Cast() as cast:
            return cast.to.is_type("date")
        case exp.Add() | exp.Sub() as sum_:
            return is_date(sum_.this) != is_date(sum_.expression) and not sum_.find(exp.Interval)
        case exp.Coalesce() | exp.Greatest() | exp.Least() as choice:
            return all(map(is_date, choice.iter_expressions()))
        case other:
            return isinstance(other, exp.CurrentDate)
