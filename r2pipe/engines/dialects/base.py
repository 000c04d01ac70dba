"""What a dialect must say, with the answers that suit most engines."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import ClassVar

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from r2pipe.engines import translation


class Dialect:
    """Templates get this as `dialect`. Its fragments are in DuckDB's SQL, like the queries that they join."""

    name: ClassVar[str]  # As sqlglot and users know it.

    # Capabilities

    in_process: ClassVar[bool] = False  # Rows reach Python without crossing a network.
    has_lazy_frames: ClassVar[bool] = False  # A query can be handed back as a frame that has not run yet.
    has_transactions: ClassVar[bool] = True
    has_uuid: ClassVar[bool] = True
    typeof_names_fields: ClassVar[bool] = False  # typeof() of a whole row lists the names of its columns.
    views_pin_columns: ClassVar[bool] = False  # A table's columns cannot change while a view reads it.
    function_template: ClassVar[str | None] = None  # The template that stores the scoring functions.

    # Limits

    # The queries grow with the square of this, and planning one takes several seconds at the limit.
    # From about 175, a group's sums outgrow one of DuckDB's 256 KiB blocks, and it crashes the process.
    max_terms: ClassVar[int] = 150
    max_columns: ClassVar[float] = float("inf")  # In one SELECT.

    # Fragments

    # Ends a step whose columns are used many times, so that each is computed once for a row.
    fence: ClassVar[str] = ""
    # Ends a step that joins rows to their groups, and that aggregates follow.
    join_fence: ClassVar[str] = ""
    # Follows FROM a step that computes many terms, so that they are computed there, before any join.
    terms_fence: ClassVar[str] = ""
    # Follows the AS of a step that unpacks each group's lists, so that it runs once for a group.
    materialized: ClassVar[str] = ""
    # A number that differs for every row.
    row_id: ClassVar[str] = "row_number() OVER ()"

    def repeated(self, number: str) -> str:
        """An integer that is unique in its table, but that a join will repeat for many rows."""
        return number

    def overflow_safe(self, value: str, digits: int = 75) -> str:
        """A double that can be multiplied without an error. Past 10^±digits it may become NaN or 0."""
        return value

    def underflow_safe(self, value: str, digits: int) -> str:
        """The cheaper half of `overflow_safe`, for a value that cannot be huge."""
        return value

    def all_finite(self, values: Iterable[str]) -> str:
        """Whether none of these doubles is NaN or infinite. It is not true where one is NULL."""
        return f"({' AND '.join(f'isfinite({value})' for value in values) or 'true'})"

    def null_safe_equal(self, left: str, right: str, kind: str) -> str:
        """A join condition under which NULL meets NULL. `kind` is that of r2pipe.columns."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    def whole_row(self, alias: str) -> str:
        """All the columns of the only relation in FROM, as one value."""
        return f"whole_row({alias})"

    def column_or_null(self, alias: str, column: str, sql_type: str) -> str:
        """A column that the relation `alias` may lack. The select list must have a NULL of that name first."""
        return column

    # Translation

    # What sqlglot cannot translate, in the engine's own SQL; see spellings.py.
    spellings: ClassVar[Mapping[str, str]] = {}

    def translate(self, sql: str) -> str:
        """A query in DuckDB's SQL as one that gives the same rows here."""
        return translation.translate(sql, self)

    def table_name(self, text: str) -> exp.Table:
        """A table's name as a user types it, with letter case folded as this database folds it."""
        try:
            table = exp.to_table(text, dialect=self.name)
        except SqlglotError:
            table = exp.table_(text, quoted=True)
        return normalize_identifiers(table, dialect=self.name)

    def without_terminator(self, native: str) -> str:
        """A query without the semicolons at its end, and any comment after them."""
        with suppress(SqlglotError):  # The database will word the complaint better.
            tokens = sqlglot.tokenize(native, read=self.name)
            while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
                native = native[: tokens.pop().start]
        return native.strip()
