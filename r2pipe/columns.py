"""Columns: finding one by the name a user typed, and what kind of values it holds."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from r2pipe.errors import DataError, UsageError, suggest
from r2pipe.reading import FileType

Kind = Literal["integer", "number", "boolean", "date", "timestamp", "text", "other"]

# Type names as DuckDB, PostgreSQL and Spark spell them, in lower case. SQL uses these patterns too.
TYPE_PATTERNS: dict[Kind, str] = {
    "integer": "u?(tiny|small|big|huge)?int(eger)?",
    "number": "float|real|double.*|decimal[^]]*|numeric[^]]*",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp[^]]*",
    "text": "varchar[^]]*|character[^]]*|enum.*[)]|text|string|uuid|json",
}
NUMERIC: tuple[Kind, ...] = ("integer", "number", "boolean")
TEMPORAL: tuple[Kind, ...] = ("date", "timestamp")

# How a job uses a column, which decides how a file's text is read:
#   key          stays as written unless a type holds every value exactly
#   category     a key in which NA is a missing value, except among country codes
#   text_category  the same, where a contract declares text
#   verbatim     text with its spaces, for a key that was fitted with them
#   quantity     a number, date or boolean; other text is an error
#   time         a quantity that orders the rows, so 1.2019 is a month
#   value        the same if most of it is, else text
#   count        a contract's integer, which as a decimal breaks the contract and not the reading
#   untraced     a value that Python code may make a key, so 1.1 beside 1.10 is an error
#   unmentioned  a value that the job does not seem to use: text where that would be an error
#   spare        only passed through, so never changed and never an error
Use = (
    FileType
    | Literal[
        "key",
        "category",
        "text_category",
        "verbatim",
        "quantity",
        "time",
        "value",
        "count",
        "untraced",
        "unmentioned",
        "spare",
    ]
)

# Given a source's column names, the ones a job uses. Raises UsageError if one is missing.
Needs = Callable[[Sequence[str]], dict[str, Use]]


def kind_of(sql_type: str) -> Kind:
    spelled = sql_type.lower()
    return next((kind for kind, names in TYPE_PATTERNS.items() if re.fullmatch(names, spelled)), "other")


def comparable_kinds(kind: Kind) -> tuple[Kind, ...]:
    """The kinds that new rows may bring for a column that was fitted as `kind`."""
    if kind in ("integer", "number"):
        return ("integer", "number")
    return ("boolean", "integer") if kind == "boolean" else TEMPORAL if kind in TEMPORAL else (kind,)


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def match_column(name: str, columns: Sequence[str]) -> str | None:
    """The column called `name`, in any letter case and spacing."""
    folded = fold(name)
    matches = [column for column in columns if fold(column) == folded]
    if len(matches) > 1:
        raise DataError(f'{len(matches)} columns are called "{name}". Rename all but one.')
    return matches[0] if matches else None


def find_column(name: str, columns: Sequence[str]) -> str:
    if (column := match_column(name, columns)) is None:
        raise UsageError(f'No column "{name}". {suggest(name, filter(None, columns))}')
    return column
