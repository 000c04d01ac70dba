"""Expressions that DuckDB reads in one way, and R or Python in another. A new fit refuses them."""

import re

from sqlglot import exp

from r2pipe.errors import UsageError
from r2pipe.terms.expressions import syntax_tree

# The parser makes log() look like log10(), and pow() like an operator, unless they go by other names.
_MARK = "__as_written"


def refuse_ambiguous(text: str) -> None:
    tree = syntax_tree(re.sub(r"(?i)\b(log|pow|power)(?=\s*\()", rf"\1{_MARK}", text))
    for node in tree.walk() if tree else ():
        if readings := _readings(node):
            raise UsageError(f'"{text}" has two readings. {readings}')


def refuse_sum(text: str, tree: exp.Expr) -> None:
    """In a formula, a + b is two terms."""
    addends = []
    while isinstance(tree, exp.Add | exp.Sub):
        addends += [tree.expression] * isinstance(tree, exp.Add)
        tree = tree.this
    terms = [written(addend) for addend in (tree, *reversed(addends)) if addend.find(exp.Column)]
    if len(terms) > 1:
        raise UsageError(
            f'"{text}" has two readings. For separate terms, give a list, x={terms}, or repeat --x. '
            f"For one term that is the sum, write ({text})."
        )


def _readings(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Pow) and isinstance(node.this, exp.Neg):
        base, power = written(node.this.this), written(node.expression)
        return f"Write -({base}**{power}) to negate the power, or (-{base})**{power} to negate the base."
    if isinstance(node, exp.Pow) and isinstance(node.this, exp.Pow):
        a, b, c = map(written, (node.this.this, node.this.expression, node.expression))
        return f"Write {a}**({b}**{c}) or ({a}**{b})**{c}."
    if not isinstance(node, exp.Anonymous) or node.name.lower() != f"log{_MARK}":
        return None
    match node.expressions:
        case [value]:
            return f"Write ln({written(value)}) for the natural logarithm, or log10({written(value)})."
        case [first, second] if not first.is_number:  # Nobody means the logarithm of a constant by log(2, a).
            a, b = written(first), written(second)
            return f"Write ln({a}) / ln({b}) for the base {b}, or ln({b}) / ln({a}) for the base {a}."
    return None


def written(node: exp.Expr) -> str:
    """An expression as a person would type it."""
    plain = node.transform(
        lambda each: exp.to_identifier(each.name) if isinstance(each, exp.Identifier) else each
    )
    return plain.sql("duckdb", normalize_functions="lower").replace(_MARK, "")
