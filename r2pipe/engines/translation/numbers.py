"""Arithmetic in users' SQL. DuckDB gives infinity or NaN where other engines raise or give NULL."""

import numpy as np
from sqlglot import exp

from r2pipe.engines.translation.speller import Speller
from r2pipe.engines.translation.supported import COMPARISONS, INTEGER_BITS, Origin

_OF_DOUBLES = (exp.Ln, exp.Sqrt, exp.Exp, exp.Pow, exp.Sin, exp.Cos, exp.IsNan, exp.IsInf)
# The translations of these may have another type than DuckDB gives them.
_RETYPED = (exp.Round, exp.Mod, exp.IntDiv, exp.Floor, exp.Ceil)
_TOO_LONG = "'r2pipe: // cannot give an exact result beyond 2^53 here. Compute it as a column first: '"


def rewritten(node: exp.Expr, origin: Origin, spell: Speller) -> exp.Expr | None:
    if origin == "term":
        _keep_from_raising(node, spell)
    typed_by = spell.typed_by(node) if isinstance(node, _RETYPED) else None
    if (changed := _rewritten(node, origin, spell)) and typed_by:
        changed.meta["typed_by"] = typed_by
    return changed


def _keep_from_raising(node: exp.Expr, spell: Speller) -> None:
    """In a term, one row's error would fail every group. A condition may raise, as it does in DuckDB."""
    if isinstance(node, exp.Mul | exp.Div) and not node.find(exp.Interval):
        for side in ("this", "expression"):
            if not _is_constant(operand := node.args[side]):
                node.set(side, spell("moderate", operand))
                node.args[side].meta["typed_by"] = spell.typed_by(operand)
    elif isinstance(node, exp.IntDiv | exp.Mod):
        node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Cast | exp.Neg) else node, exp.Literal)


def _rewritten(node: exp.Expr, origin: Origin, spell: Speller) -> exp.Expr | None:
    match node:
        case _ if isinstance(node, _OF_DOUBLES):
            return spell(node.key, *map(spell.double, node.iter_expressions()))
        case exp.Floor() | exp.Ceil() | exp.Sign() | exp.Sum():
            return spell(node.key, node.this)
        case exp.Avg() | exp.Stddev() | exp.StddevSamp():
            node.set("this", spell.double(node.this))
        case exp.Div():
            return spell("divide", spell.double(node.this), spell.double(node.expression))
        case exp.Log():
            logs = [spell("log10", spell.double(each)) for each in (node.expression, node.this) if each]
            return spell("divide", *logs) if node.expression else logs[0]
        case exp.Round():
            digits = node.args.get("decimals")
            return _rounded(node.this, int(digits.to_py()) if digits else 0, spell)
        case exp.Mod():
            sides = (node.this, node.expression)
            scaled = (spell("exactly_scaled", spell.double(side)) for side in sides)
            return spell("mod", *sides, spell.type_is("real", *sides), *scaled)
        case exp.IntDiv():
            whole = spell("whole_quotient", node.this, node.expression)
            if origin == "condition":  # The result is a double, which a term becomes in any case.
                whole = spell("exact_integer", whole, spell("error", spell("joined", _TOO_LONG, whole)))
            return spell("quotient", node.this, node.expression, spell.type_is("integer", node), whole)
        case exp.TryCast():
            return _tried(node, spell)
        case exp.Cast() if node.to.is_type("decimal"):
            return _to_decimal(node, spell)
        case _ if isinstance(node, COMPARISONS):
            return _at_float_precision(node, spell)
    return None


def _rounded(value: exp.Expr, digits: int, spell: Speller) -> exp.Expr:
    """DuckDB rounds a double's exact value. 2.675 is a little less than it reads, and so gives 2.67."""
    double, scale = spell.double(value), _power_of_ten(abs(digits), spell)
    there, back = ("*", "/") if digits >= 0 else ("/", "*")
    whole = spell("half_away", spell("operation", double, there, scale))
    if digits > 0:
        excess = spell("false_tie", double, scale, spell("upper_bits", double), whole)
        whole = spell("operation", whole, "-", excess)
    rounded = spell("operation", whole, back, scale)
    return spell("round", value, str(digits), spell.type_is("real", value), rounded)


def _to_decimal(cast: exp.Cast, spell: Speller) -> exp.Expr:
    """Unlike its round, DuckDB's cast scales a double first."""
    scale = _power_of_ten(int(cast.to.expressions[1].name) if cast.to.expressions[1:] else 0, spell)
    whole = spell("half_away", spell("operation", spell.double(cast.this), "*", scale))
    from_double = exp.cast(spell("operation", whole, "/", scale), cast.to)
    return spell("choice", spell.type_is("real", cast.this), from_double, cast)


def _power_of_ten(digits: int, spell: Speller) -> exp.Expr:
    return spell.double(exp.Literal.number(10**digits))


def _tried(cast: exp.Cast, spell: Speller) -> exp.Expr:
    value, is_text = cast.this, spell.type_is("text", cast.this)
    digits = spell("number_text", exp.cast(value, "text"))
    double = spell("choice", is_text, spell.double(digits), spell.double(value))
    if cast.to.is_type("double"):
        return double
    plain = exp.Cast(this=value, to=cast.to)
    from_text = exp.cast(exp.cast(digits, "decimal(38, 0)"), cast.to)
    integer = spell("choice", is_text, from_text, integer_cast(plain, spell) or plain)
    return spell("if_in_range", integer, double, str(2 ** (INTEGER_BITS[cast.to.this] - 1)))


def integer_cast(node: exp.Expr, spell: Speller) -> exp.Expr | None:
    """A cast that rounds, as DuckDB's does, and keeps every digit of a long id."""
    if not isinstance(node, exp.Cast) or not node.to.is_type(*exp.DataType.INTEGER_TYPES):
        return None
    value = node.this.unnest()
    if isinstance(value, exp.Predicate | exp.Connector | exp.Not | exp.Null):
        return None
    if isinstance(value, exp.Literal) and value.name.lstrip("-").isdecimal():
        return None
    return spell("integer", value, node.to, spell.type_is("real", value))


def _at_float_precision(test: exp.Expr, spell: Speller) -> exp.Expr | None:
    """DuckDB finds 0.1 in a FLOAT column. Others widen the column, whose 0.1 is then a little more."""
    operands = [*test.iter_expressions()]
    values = [each for each in operands if not each.is_number]
    if len(values) != 1 or not any(map(_is_lost_in_float, operands)):
        return None

    def narrowed(each: exp.Expr) -> exp.Expr:
        return exp.cast(each, "float") if _is_lost_in_float(each) else each.copy()

    as_floats = test.copy()
    for key, value in test.args.items():
        if isinstance(value, list | exp.Expr):
            as_floats.set(key, [*map(narrowed, value)] if isinstance(value, list) else narrowed(value))
    return spell("choice", spell.type_is("float", *values), as_floats, test)


def _is_lost_in_float(node: exp.Expr) -> bool:
    """Whether this is a decimal literal that four bytes cannot hold exactly."""
    if not node.is_number or "e" in (text := node.sql().lower()) or "." not in text:
        return False
    return float(np.float32(text)) != float(text)
