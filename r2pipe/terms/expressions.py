"""Users' column names and SQL expressions: parsed and checked."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from r2pipe.columns import find_column, match_column
from r2pipe.errors import UsageError, suggest
from r2pipe.terms.hints import hint
from r2pipe.terms.lags import is_call

_BROKEN_ARITHMETIC = re.compile(r"[\s)][-+*/,]\s*$|[-+*/]\s+[*/]")
_COMPARISON = re.compile(r"[<>=']|\b(AND|OR|NOT|IN|BETWEEN|IS|LIKE)\b", re.IGNORECASE)
# How the names of functions of text begin, as DuckDB or else sqlglot spells them.
_TEXT_FUNCTION = re.compile(
    "substr|left|right|len|lower|upper|[lr]?trim|[lr]?pad|replace|split|regexp|strto|strpos|(try_)?strptime"
    "|startswith|endswith|prefix|suffix|contains"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")

# Parsers and planners recurse, so deeper expressions would exhaust their stacks. A list of values is flat.
MOST_CHARACTERS = 2_000_000
MOST_NESTING = 25  # Brackets, calls and CASEs inside each other.
MOST_DEPTH = 500  # The same, counting each operator of a chain such as a OR b OR c.

_VOLATILE = (
    exp.Rand, exp.Uuid, exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtime,
    exp.Localtimestamp, exp.CurrentUser, exp.CurrentSchema, exp.CurrentDatabase, exp.NextValueFor,
)  # fmt: skip
_VOLATILE_NAMES = {
    "now", "today", "get_current_timestamp", "get_current_time", "transaction_timestamp", "nextval",
    "current_localtimestamp", "current_localtime", "currval", "gen_random_uuid", "uuidv4", "uuidv7",
    "getvariable", "current_setting", "getenv", "setseed", "ago",
}  # fmt: skip


def parse(text: str, columns: Sequence[str]) -> exp.Expr:
    """`text` as the column of that name, or else as an expression with its columns spelled as in `columns`."""
    if not text.strip():
        raise UsageError('A name is empty. A file\'s first column is called "column_1" if it has no name.')
    if (column := match_column(text, columns)) is not None:
        return exp.column(column, quoted=True)

    def spell(node: exp.Column) -> exp.Expr:
        name, *fields = (part.name for part in node.parts)
        spelled = exp.column(find_column(name, columns), quoted=True)
        return exp.Dot.build([spelled, *map(exp.to_identifier, fields)]) if fields else spelled

    tree = syntax_tree(text)
    with hinted(text, columns):
        if tree is None:
            choices = suggest(text, filter(None, columns))
            raise UsageError(f'"{text}" is neither a column nor a valid SQL expression. {choices}')
        return map_columns(tree, spell)


@contextmanager
def hinted(text: str, columns: Sequence[str]) -> Iterator[None]:
    """Where `text` fails because it is written as in another language, says how to write it here."""
    try:
        yield
    except UsageError:
        if advice := hint(text, columns):
            raise UsageError(f'Cannot use "{text}". {advice}') from None
        raise


@lru_cache(maxsize=64)
def syntax_tree(text: str) -> exp.Expr | None:
    """None if `text` is not one expression. The tree is shared, so it must not be changed."""
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f'"{text[:40]}…" is over {MOST_CHARACTERS:,} characters long. '
            "Put the values in a table, and join it in the source."
        )
    too_deep = UsageError(
        f'"{text[:40]}…" is nested more than {MOST_NESTING} deep, or chains more than {MOST_DEPTH} '
        "operators. Write a list of values with IN, or compute a part as a column first."
    )
    try:
        statements = sqlglot.parse(text, read="duckdb")
    except (SqlglotError, RecursionError) as error:
        if isinstance(error.__cause__ or error, RecursionError):
            raise too_deep from None
        return None
    tree = statements[0] if len(statements) == 1 else None
    if not isinstance(tree, exp.Condition | exp.Subquery | exp.AtTimeZone):
        return None
    if _is_too_deep(tree):
        raise too_deep
    return None if isinstance(tree, exp.Column) and tree.is_star else tree


def _is_too_deep(tree: exp.Expr) -> bool:
    pending = [(tree, 0, 0)]
    while pending:
        node, nesting, depth = pending.pop()
        if nesting > MOST_NESTING or depth > MOST_DEPTH:
            return True
        nesting += not isinstance(node, exp.Binary | exp.Column | exp.If)
        pending.extend((child, nesting, depth + 1) for child in node.iter_expressions())
    return False


def check_syntax(text: str, *, condition: bool = False) -> None:
    """Raises for broken SQL without a source. Text that does not look like SQL may be a column's name."""
    looks_like_sql = (
        text.count("(") != text.count(")")
        or _BROKEN_ARITHMETIC.search(text)
        or (condition and _COMPARISON.search(text))
    )
    if looks_like_sql and syntax_tree(split_name(text)[1]) is None:
        advice = hint(text, []) or "If it is a column's name, put it in double quotes."
        raise UsageError(f'"{text}" is not a valid SQL expression. {advice}')


def split_name(text: str, columns: Sequence[str] = ()) -> tuple[str | None, str]:
    """The name and the expression of a term such as `ln(price) AS elasticity`."""
    found = re.fullmatch(r'(?is)(.*\S)\s+AS\s+(?:(\w+)|"((?:[^"]|"")+)")', text)
    if not found or match_column(text, columns) is not None:
        return None, text
    return found[2] or found[3].replace('""', '"'), found[1]


def is_own_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and node.find_ancestor(exp.Select) is None


def map_columns(tree: exp.Expr, change: Callable[[exp.Column], exp.Expr]) -> exp.Expr:
    return tree.transform(lambda node: change(node) if is_own_column(node) else node)


def columns_of(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(node.name for node in tree.dfs() if is_own_column(node)))


def is_volatile(tree: exp.Expr) -> bool:
    return any(isinstance(node, _VOLATILE) for node in tree.walk()) or any(
        call.name.lower() in _VOLATILE_NAMES or (call.name.lower() == "age" and len(call.expressions) == 1)
        for call in tree.find_all(exp.Anonymous)
    )


def refuse_lags(text: str, tree: exp.Expr) -> None:
    if any(map(is_call, tree.walk())):
        raise UsageError(f'"{text}" uses lag or diff, which only y and x can. Compute it as a column first.')


def require_row_wise(text: str, tree: exp.Expr) -> None:
    if any(isinstance(window.this, exp.Lag) for window in tree.find_all(exp.Window)):
        raise UsageError(f'"{text}" uses a window function. Leave out OVER: lag runs along time by itself.')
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


def compared_as_text(tree: exp.Expr) -> list[str]:
    """The columns that are tested against a string other than a date, as in `version = '1.10'`."""
    return [
        test.this.name
        for test in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike)
        if is_own_column(test.this)
        and any(value.is_string and not _DATE.match(value.name) for value in test.find_all(exp.Literal))
    ]


def read_as_text(tree: exp.Expr) -> list[str]:
    """The columns that are given to a function of text, as in `substr(day, 1, 4)`."""
    arguments = (
        call.expressions[0] if isinstance(call, exp.Anonymous) and call.expressions else call.this
        for call in tree.find_all(exp.Func, exp.Like, exp.ILike)
        if isinstance(call, exp.Like | exp.ILike) or _TEXT_FUNCTION.match(_function_name(call))
    )
    return [argument.name for argument in arguments if is_own_column(argument)]


def _function_name(call: exp.Expr) -> str:
    return (call.name if isinstance(call, exp.Anonymous) else call.key).lower()
