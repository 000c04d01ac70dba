"""Translates DuckDB SQL for another engine: sqlglot, plus what it gets wrong or cannot know."""

from functools import lru_cache
from typing import TYPE_CHECKING

import sqlglot
from sqlglot import exp

from r2pipe.engines.translation import numbers, queries, text, times
from r2pipe.engines.translation.speller import Speller
from r2pipe.engines.translation.supported import Origin, require_supported

if TYPE_CHECKING:
    from r2pipe.engines.dialects import Dialect


def mark_condition(sql: str) -> str:
    """Marks a user's condition, as try() marks a term. DuckDB drops the cast, and can still push it down."""
    return f"CAST(({sql}) AS BOOLEAN)"


@lru_cache(maxsize=64)
def translate(sql: str, dialect: "Dialect") -> str:
    root = exp.Paren(this=sqlglot.parse_one(sql, read="duckdb"))
    # Indenting would change a name or a value that holds a line break.
    pretty = not any("\n" in node.name for node in root.find_all(exp.Identifier, exp.Literal))
    spell = Speller(dialect)
    # Children are rewritten before their parents.
    for parent, origin in reversed(_with_origins(root, dialect)):
        for key, value in list(parent.args.items()):
            if isinstance(value, list):  # All at once, since replacing one item renumbers the rest.
                parent.set(key, [_rewritten(item, origin, spell) for item in value])
            elif isinstance(value, exp.Expr):
                parent.set(key, _rewritten(value, origin, spell))
    return str(root.this.pop().sql(dialect.name, copy=False, comments=False, pretty=pretty))


def _with_origins(root: exp.Expr, dialect: "Dialect") -> list[tuple[exp.Expr, Origin | None]]:
    """Every node, parents first, with the kind of users' SQL that its children are part of."""
    found: list[tuple[exp.Expr, Origin | None]] = []
    waiting: list[tuple[exp.Expr, Origin | None]] = [(root, None)]
    while waiting:
        node, origin = waiting.pop()
        if origin:
            require_supported(node, origin, dialect.name)
        elif isinstance(node, exp.Try):
            origin = "term"
        elif isinstance(node, exp.Cast) and node.to.is_type("boolean") and isinstance(node.this, exp.Paren):
            origin = "condition"
        found.append((node, origin))
        waiting += [(child, origin) for child in node.iter_expressions()]
    return found


def _rewritten(node: exp.Expr, origin: Origin | None, spell: Speller) -> exp.Expr:
    if not isinstance(node, exp.Expr) or isinstance(node, exp.Identifier | exp.Literal):
        return node
    changed = queries.rewritten(node, spell) or times.rewritten(node, spell)
    if origin:
        text.sort_bytewise(node, spell)
        changed = changed or text.rewritten(node, spell) or numbers.rewritten(node, origin, spell)
    return changed or numbers.integer_cast(node, spell) or node
