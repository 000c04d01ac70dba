"""Dates and times, which give the same answer in every session's time zone."""

from sqlglot import exp

from r2pipe.engines.translation.speller import Speller
from r2pipe.engines.translation.supported import is_date, unit_of

_PARTS_IN_A_YEAR = {"year": "0", "quarter": "4", "month": "12"}


def rewritten(node: exp.Expr, spell: Speller) -> exp.Expr | None:
    match node:
        case exp.Anonymous() if node.name.lower() == "epoch_us" and isinstance(node.parent, exp.UnixToTime):
            return spell("utc", *node.expressions)
        case exp.UnixToTime() if node.args.get("scale") == exp.UnixToTime.MILLIS:
            return spell("from_millis", node.this)
        case exp.UnixToTime():  # make_timestamp(epoch_us(x)) is how r2pipe.terms reads a time in UTC.
            return exp.paren(node.this, copy=False)
        case exp.TimeToUnix():
            return spell("epoch", spell("utc", node.this))
        case exp.Sub() if is_date(node.this) and is_date(node.expression):
            return spell("days_between", node.this, node.expression)
        case exp.Add() | exp.Sub() if isinstance(node.expression.unnest(), exp.Interval) and is_date(
            node.this
        ):
            node.set("this", exp.cast(node.this, "timestampntz"))  # Spark would make it an instant.
        case exp.TimestampTrunc() | exp.DateTrunc():
            unit = unit_of(node)
            return spell(f"start_of_{unit}" if unit in ("hour", "minute") else "start_of", node.this, unit)
        case exp.DateDiff() if unit_of(node) == "day":
            return spell("days_between", *(exp.cast(end, "date") for end in (node.this, node.expression)))
        case exp.DateDiff():
            unit, ends = unit_of(node), (node.this, node.expression)
            parts = (_part(part, end, spell) for part in ("year", unit) for end in ends)
            return spell("parts_between", *parts, _PARTS_IN_A_YEAR[unit])
        case _ if unit := unit_of(node):
            return _part(unit, [*node.iter_expressions()][-1], spell)
    return None


def _part(unit: str, value: exp.Expr, spell: Speller) -> exp.Expr:
    return spell(unit, value) if unit in spell.dialect.spellings else spell("part", value, unit.upper())
