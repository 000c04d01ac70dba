"""PostgreSQL's SQL. It raises where the others give NaN, infinity or 0, which would fail every group."""

from r2pipe.engines.dialects.base import Dialect
from r2pipe.templates import double

# Any value of the right kind will do, since NULL is told from it by a second test.
_NULL_PLACEHOLDERS = {
    "text": "''", "integer": "0", "number": "0", "boolean": "false",
    "date": "DATE '1970-01-01'", "timestamp": "DATE '1970-01-01'",
}  # fmt: skip


class Postgres(Dialect):
    name = "postgres"

    max_columns = 1664
    max_terms = 100  # Scoring carries up to 14 columns for each term.

    # Otherwise PostgreSQL inlines a step's columns at every use, and so repeats their work.
    fence = join_fence = "OFFSET 0"

    def overflow_safe(self, value: str, digits: int = 75) -> str:
        return (
            f"CASE WHEN abs({value}) < {double(10.0**-digits)} THEN 0 "
            f"WHEN abs({value}) > {double(10.0**digits)} THEN CAST('NaN' AS DOUBLE) ELSE {value} END"
        )

    def underflow_safe(self, value: str, digits: int) -> str:
        tiny = double(10.0 ** (16 - digits))  # Adding this rounds away what is 16 digits smaller.
        return f"(({value} + {tiny}) - {tiny})"

    def null_safe_equal(self, left: str, right: str, kind: str) -> str:
        # PostgreSQL can only hash an equality, and joins IS NOT DISTINCT FROM by a nested loop.
        if (placeholder := _NULL_PLACEHOLDERS.get(kind)) is None:
            return super().null_safe_equal(left, right, kind)
        return (
            f"coalesce({left}, {placeholder}) = coalesce({right}, {placeholder}) "
            f"AND ({left} IS NULL) = ({right} IS NULL)"
        )

    spellings = {
        "isfinite": "(abs({0}) < CAST('Infinity' AS DOUBLE PRECISION))",
        "hash": "(hashtextextended(CAST(ROW({all}) AS TEXT), 0) & 9223372036854775807)",
        "error": "CAST(concat({0}) AS BOOLEAN)",
        "typeof": "CAST(pg_typeof({0}) AS TEXT)",
        "bytewise": '{0} COLLATE "C"',
        "whole_row": "{0}",
        "fields": "({0}).*",
        "entry": "{0}[{1}]",
        "approx_count": "count(DISTINCT {0})",
        "significant": "CAST(CASE WHEN abs({0}) < 1e308 THEN CAST(to_char({0}, '9.' || repeat('9', {1} - 1) || 'EEEE') "
        "AS DOUBLE PRECISION) ELSE {0} END AS TEXT)",
        "utc": "(to_timestamp(EXTRACT(EPOCH FROM {0})) AT TIME ZONE 'UTC')",
        "epoch": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        "from_millis": "(to_timestamp({0} / 1000.0) AT TIME ZONE 'UTC')",
        "days_between": "({0} - {1})",
        "round": "round(CAST({0} AS NUMERIC), {1})",
        "nearest": "{0}",
        "mod": "mod(CAST({0} AS NUMERIC), CAST({1} AS NUMERIC))",
        "quotient": "(({0}) / ({1}))",
        "dow": "CAST(EXTRACT(DOW FROM {0}) AS INT)",
        "isodow": "CAST(EXTRACT(ISODOW FROM {0}) AS INT)",
        "part": "CAST(EXTRACT({1} FROM {0}) AS INT)",
        "positive": "CASE WHEN {0} > 0 THEN {0} END",
        "not_negative": "CASE WHEN {0} >= 0 THEN {0} END",
        "moderate": "CASE WHEN abs({0}) > 1e150 THEN NULL WHEN abs({0}) < 1e-150 THEN 0 ELSE {0} END",
        "exp": "CASE WHEN {0} < -700 THEN 0 WHEN {0} < 709 THEN exp({0}) END",
        "pow": "CASE WHEN {0} = 0 THEN CASE WHEN {1} >= 0 THEN power({0}, {1}) END "
        "WHEN {0} < 0 AND {1} <> floor({1}) THEN NULL WHEN ({1}) * ln(abs({0})) < -700 THEN 0 "
        "WHEN ({1}) * ln(abs({0})) < 709 THEN power({0}, {1}) END",
        "to_double": "CASE WHEN CAST({0} AS TEXT) ~ '^\\s*[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?[0-2]?\\d?\\d)?\\s*$' "
        "THEN CAST({0} AS DOUBLE PRECISION) END",
    }
