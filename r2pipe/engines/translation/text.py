"""Text in users' SQL, which DuckDB sorts by its bytes and matches without an escape character."""

from sqlglot import exp

from r2pipe.engines.translation.speller import Speller

_SORTING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Greatest, exp.Least, exp.Min, exp.Max)
_SEARCHES = {exp.StartsWith: "starts_with", exp.EndsWith: "ends_with", exp.Contains: "contains"}
_NO_TEXT_FOR_DOUBLES = (
    "'r2pipe: engines write a FLOAT or DOUBLE as text differently. Cast it to DECIMAL first: '"
)


def sort_bytewise(node: exp.Expr, spell: Speller) -> None:
    """One side's collation decides a comparison. It goes on the right, which leaves an index usable."""
    operands = [*node.iter_expressions()] if isinstance(node, _SORTING) else []
    if operands and not any(each.is_number or _is_other_cast(each) for each in operands):
        for each in operands[1:] or operands:
            each.replace(spell("sorted_literal" if each.is_string else "sorted_value", each))


def _is_other_cast(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and not _is_text_cast(node)


def _is_text_cast(node: exp.Cast) -> bool:
    return node.to.is_type("text", "varchar")


def rewritten(node: exp.Expr, spell: Speller) -> exp.Expr | None:
    match node:
        case exp.Lower() | exp.Upper() | exp.Trim():
            return spell(node.key, node.this)
        case exp.StartsWith() | exp.EndsWith() | exp.Contains():
            return spell(_SEARCHES[type(node)], node.this, node.expression)
        case exp.Like() | exp.ILike():
            value, pattern = node.this, node.expression
            if isinstance(node, exp.ILike):
                value, pattern = spell("lower", value), spell("lower", pattern)
            if not isinstance(node.parent, exp.Escape):
                pattern = spell("plain_pattern", pattern)
            return exp.Like(**{**node.args, "this": value, "expression": pattern})
        case exp.Cast() if _is_text_cast(node):
            return _as_text(node.this, spell)
        case exp.DPipe():
            return spell("joined", _as_text(node.this, spell), _as_text(node.expression, spell))
    return None


def _as_text(value: exp.Expr, spell: Speller) -> exp.Expr:
    if value.is_string:
        return value
    text = exp.cast(value, "text")
    # With the value in it, the error cannot be raised early, while the query is planned.
    refusal = spell("error", spell("joined", _NO_TEXT_FOR_DOUBLES, text))
    return spell("as_text", text, spell.type_is("real", value), refusal)
