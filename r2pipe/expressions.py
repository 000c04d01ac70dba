"""Users' column names and SQL expressions: parsed, checked and rewritten to use fixed column names."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from r2pipe.columns import find_column, kind_of, match_column
from r2pipe.errors import UsageError, suggest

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


def to_sql(tree: exp.Expr, types: Mapping[str, str], aliases: Mapping[str, str], *, widen: bool) -> str:
    """SQL that reads each column through its alias, sees times in UTC, and does not overflow integers."""

    def convert(node: exp.Column) -> exp.Expr:
        column, kind = aliases[node.name], kind_of(types[node.name])
        if kind == "timestamp":
            column = f"make_timestamp(epoch_us({column}))"
        elif kind == "date":
            column = f"CAST(make_timestamp(epoch_us({column})) AS DATE)"
        elif widen and kind in ("integer", "number", "boolean") and _only_real_arithmetic_above(node, kind):
            column = f"CAST({f'CAST({column} AS INTEGER)' if kind == 'boolean' else column} AS DOUBLE)"
        elif widen and kind == "integer" and isinstance(node.parent, exp.Add | exp.Sub | exp.Mul):
            # Unlike a cast, this leaves a new row's 2.5 alone.
            column = f"({column} + CAST(0 AS BIGINT))"
        return sqlglot.parse_one(column, read="duckdb")

    return _map_columns(tree, convert).sql("duckdb", comments=False)


def _only_real_arithmetic_above(node: exp.Expr, kind: str) -> bool:
    if kind == "boolean" and not isinstance(node.parent, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return False
    return node.parent is None or (
        isinstance(node.parent, _REAL_ARITHMETIC) and _only_real_arithmetic_above(node.parent, "number")
    )
