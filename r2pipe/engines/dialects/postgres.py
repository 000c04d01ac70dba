"""PostgreSQL's SQL. It raises where the others give NaN, infinity or 0, which would fail every group."""

from collections.abc import Iterable

from r2pipe.engines.dialects.base import Dialect
from r2pipe.engines.dialects.spellings import NUMBER_PATTERN, SPACES, STANDARD
from r2pipe.templates import double

# Any value of the right kind will do, since NULL is told from it by a second test.
_NULL_PLACEHOLDERS = {
    "text": "''", "integer": "0", "number": "0", "boolean": "false",
    "date": "DATE '1970-01-01'", "timestamp": "DATE '1970-01-01'",
}  # fmt: skip


def _if_unicode(text: str) -> str:
    """This text, or none in a database whose encoding may lack its letters."""
    encoded = f"CASE WHEN getdatabaseencoding() = 'UTF8' THEN '{text.encode().hex()}' ELSE '' END"
    return f"convert_from(decode({encoded}, 'hex'), 'UTF8')"


def _recased(function: str, letters: str, simple: str) -> str:
    """In every locale. ICU maps these letters to two, or by their place in a word, and DuckDB does not."""
    text = f"translate(CAST({{0}} AS TEXT), {_if_unicode(letters)}, {_if_unicode(simple)})"
    return f'({function}({text} COLLATE "und-x-icu") COLLATE "C")'


# The CASE folds to a NULL of the values' base type, so a test of the type runs once and not for every row.
_TYPE = "pg_typeof(CASE WHEN false THEN coalesce({all}) END)"


def _type_is(*types: str) -> str:
    return f"{_TYPE} = ANY (CAST('{{{{{','.join(types)}}}}}' AS regtype[]))"


_TWO_TO_THE_62 = 2**62
# Through text, since a whole number may be held in a double, of which a plain cast keeps 15 digits.
_NUMERICS = "CAST(CAST({0} AS TEXT) AS NUMERIC), CAST(CAST({1} AS TEXT) AS NUMERIC)"
_SPELLINGS = STANDARD | {
    # Our own queries
    "hash": "(hashtextextended(CAST(ROW({all}) AS TEXT), 0) & 9223372036854775807)",
    # No function raises, but a failed cast shows its text. concat defers it to run time.
    "error": "CAST(concat({0}) AS BOOLEAN)",
    "typeof": f"CAST({_TYPE} AS TEXT)",
    "whole_row": "{0}",
    "fields": "({0}).*",
    "entry": "{0}[{1}]",
    "slice": "{0}[{1}:{2}]",
    "list_dot_product": "(SELECT sum(x * y) FROM unnest({0}, {1}) AS pairs (x, y))",
    "in_query": "({0} IN {1})",
    "approx_count": "count(DISTINCT {0})",
    "quantile": "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
    "significant": "CAST(CASE WHEN abs({0}) < 1e308 "
    "THEN CAST(to_char({0}, '9.' || repeat('9', {1} - 1) || 'EEEE') AS {double}) ELSE {0} END AS TEXT)",
    # Types
    "is_integer": _type_is("int2", "int4", "int8"),
    "is_float": _type_is("float4"),
    "is_real": _type_is("float4", "float8"),
    "is_text": _type_is("text", "varchar", "bpchar"),
    "integer": "CAST({0} AS {1})",
    "number_text": f"CASE WHEN {{0}} ~* '{NUMBER_PATTERN}' THEN replace({{0}}, '_', '') END",
    # Numbers
    # atan2 tells 0 from -0.
    "divide": "CASE WHEN {1} = 0 THEN atan2({1}, -1) * {inf} * {0} ELSE {0} / {1} END",
    # A factor that cannot overflow or underflow: a tiny one is 0, and a huge one is NULL unless it is infinite.
    # A CASE would repeat it four times, and so a nested product many times over.
    "moderate": "({0} * (ARRAY[0, 1, NULL, 1])"
    "[width_bucket(abs(CAST({0} AS {double})), ARRAY[0, 1e-150, 1e150, {inf}])])",
    "exp": "CASE WHEN {0} < -700 THEN 0 WHEN {0} > 709.78 THEN {0} * {inf} ELSE exp({0}) END",
    "pow": "CASE WHEN {0} = 0 AND {1} < 0 "
    "THEN CASE WHEN {1} - 2 * floor({1} / 2) = 1 THEN atan2({0}, -1) ELSE 1 END * {inf} "
    "WHEN {0} < 0 AND {1} <> floor({1}) THEN CASE WHEN {0} = -{inf} THEN power({inf}, {1}) ELSE {nan} END "
    "WHEN {0} = 0 OR abs({0}) >= {inf} OR abs({1}) >= {inf} THEN power({0}, {1}) "
    "WHEN {1} * ln(abs({0})) < -700 THEN 0 WHEN {1} * ln(abs({0})) < 709.78 THEN power({0}, {1}) "
    "ELSE power(sign({0}), {1}) * {inf} END",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "round": STANDARD["round"].replace("DECIMAL(38, 18)", "NUMERIC"),
    "half_away": "CASE WHEN abs({0} - trunc({0})) = 0.5 THEN {0} + sign({0}) / 2 ELSE round({0}) END",
    "whole_quotient": f"div({_NUMERICS})",
    # There is no remainder of doubles, so they are scaled to whole numbers, which keeps all their bits.
    "exactly_scaled": f"(CAST(CAST(trunc({{0}}) AS BIGINT) AS NUMERIC) * {_TWO_TO_THE_62} "
    f"+ CAST(({{0}} - trunc({{0}})) * {_TWO_TO_THE_62} AS BIGINT))",
    "mod": f"CASE WHEN NOT {{2}} THEN mod({_NUMERICS}) "
    "WHEN {1} = {nan} THEN {0} * {nan} WHEN abs({0}) < abs({1}) THEN {0} WHEN abs({0}) > 9e18 THEN {1} * {nan} "
    f"ELSE CAST(mod({{3}}, {{4}}) AS {{double}}) / {_TWO_TO_THE_62} END",
    "sum": "sum({0} + 0)",  # Adding an integer widens a real, whose sum would otherwise have four bytes.
    # Text
    "bytewise": '{0} COLLATE "C"',
    # On a literal or a NULL that turns out not to be text, a collation is ignored.
    "sorted_literal": '({0} COLLATE "C")',
    "sorted_value": 'coalesce({0}, NULL COLLATE "C")',
    "lower": _recased("lower", "İΣ", "iσ"),
    "upper": _recased("upper", "ß", "ẞ"),
    "trim": f"regexp_replace({{0}}, '^{SPACES}|{SPACES}$', '', 'g')",
    "starts_with": "starts_with({0}, {1})",
    "ends_with": "(right({0}, length({1})) = {1})",
    "contains": "(strpos({0}, {1}) > 0)",
    "plain_pattern": r"replace({0}, '\', '\\')",
    # Times
    "utc": f"CASE WHEN {_type_is('timestamptz')} THEN CAST({{0}} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' "
    "ELSE CAST({0} AS TIMESTAMP) END",
    "epoch": "CAST(EXTRACT(EPOCH FROM {0}) AS {double})",
    "from_millis": "(to_timestamp({0} / 1000.0) AT TIME ZONE 'UTC')",
    "days_between": "({0} - {1})",
    **dict.fromkeys(
        ("start_of", "start_of_hour", "start_of_minute"), "date_trunc('{1}', CAST({0} AS TIMESTAMP))"
    ),
}


class Postgres(Dialect):
    name = "postgres"

    views_pin_columns = True
    function_template = "score/postgres_functions"

    max_columns = 1664
    max_terms = 100  # Scoring carries up to 14 columns for each term.

    # Otherwise PostgreSQL inlines a step's columns at every use, and so repeats their work.
    fence = join_fence = "OFFSET 0"

    def repeated(self, number: str) -> str:
        # The planner would take it for unique past each fence, and group by sorting all the rows.
        return f"{number} + 0"

    def all_finite(self, values: Iterable[str]) -> str:
        # The planner would expect each test to keep a third of the rows.
        return f"coalesce({super().all_finite(values)}, false)"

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

    def column_or_null(self, alias: str, column: str, sql_type: str) -> str:
        # The innermost relation that has the name gives the value.
        absent = f"(SELECT CAST(NULL AS {sql_type}) AS {column}) AS absent"
        return f"(SELECT (SELECT {column} FROM (SELECT {alias}.*) AS brought) FROM {absent})"

    spellings = _SPELLINGS
