"""The functions that r2pipe's own queries use, and the subqueries and aggregates that a condition may hold."""

import re

import sqlglot
from sqlglot import exp

from r2pipe.engines.translation.speller import Speller

_BY_NAME = ("isfinite", "hash", "error", "whole_row", "list_dot_product")
# Some releases of sqlglot renumber a list's entries from 0 as they parse.
_FIRST_INDEX = sqlglot.parse_one("a[1]", read="duckdb").expressions[0].to_py()


def rewritten(node: exp.Expr, spell: Speller) -> exp.Expr | None:
    match node:
        case exp.Try():
            return exp.paren(node.this, copy=False)
        case exp.Anonymous() if node.name.lower() in _BY_NAME:
            return spell(node.name.lower(), *node.expressions)
        case exp.Format() if digits := re.fullmatch(r"%\.(\d+)g", node.name):
            return spell("significant", node.expressions[0], digits[1])
        case exp.Collate() if node.expression.name == "C":
            return spell("bytewise", node.this)
        case exp.Typeof():
            return spell("typeof", node.this)
        case exp.ApproxDistinct():
            return spell("approx_count", node.this)
        case exp.Column() if node.is_star and node.table == "input_row":
            return spell("fields", node.table)
        case exp.Bracket() if isinstance(span := node.expressions[0], exp.Slice):
            return spell("slice", node.this, span.this, span.expression)
        case exp.Bracket() if node.expressions[0].is_int:
            return spell("entry", node.this, str(node.expressions[0].to_py() - _FIRST_INDEX + 1))
        case exp.In() if query := node.args.get("query"):
            return spell("in_query", node.this, query)
        case exp.Median():
            return spell("quantile", spell.double(node.this), "0.5")
        case exp.PercentileCont():
            return spell("quantile", spell.double(node.this), node.expression)
    return None
