"""Spark's SQL."""

from r2pipe.engines.dialects.base import Dialect
from r2pipe.engines.dialects.spellings import NUMBER_PATTERN, SPACES, STANDARD


def _type_is(pattern: str) -> str:
    return f"(typeof(coalesce({{all}}, NULL)) RLIKE '^({pattern})$')"


_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_LOCAL = "CAST({0} AS TIMESTAMP_NTZ)"
# date_trunc would go through the session's time zone, where some local times do not exist.
_DAY = "CAST(CAST({0} AS DATE) AS TIMESTAMP_NTZ)"
_SPELLINGS = STANDARD | {
    # Our own queries
    "hash": "(xxhash64({all}) & 9223372036854775807)",
    "error": "raise_error({0})",
    "typeof": "typeof({0})",
    "whole_row": "struct({0}.*)",
    "fields": "{0}.*",
    "entry": "try_element_at({0}, {1})",
    "slice": "slice({0}, {1}, {2} - {1} + 1)",
    "list_dot_product": "aggregate(zip_with({0}, {1}, (x, y) -> x * y), 0D, (total, x) -> total + x)",
    # A plain IN gives false where it should give NULL.
    "in_query": "CASE WHEN {0} IN {1} THEN true WHEN {0} NOT IN {1} THEN false END",
    "approx_count": "approx_count_distinct({0})",
    "quantile": "percentile({0}, {1})",
    "significant": r"regexp_replace(format_string('%.{1}g', {0}), '(?:\\.0+|(\\.\\d*?[1-9])0+)(e|$)', '$1$2')",
    # Types
    "is_integer": _type_is("(tiny|small|big)?int"),
    "is_float": _type_is("float"),
    "is_real": _type_is("float|double"),
    "is_text": _type_is("string.*"),
    # A plain cast cuts off the fraction. One to a decimal rounds it, and loses no digit of a long id.
    "integer": "CASE WHEN {2} THEN CAST(rint(CAST({0} AS DOUBLE)) AS {1}) "
    "ELSE CAST(CAST({0} AS DECIMAL(38, 0)) AS {1}) END",
    "number_text": f"CASE WHEN lower({{0}}) RLIKE r'{NUMBER_PATTERN}' THEN replace({{0}}, '_', '') END",
    # Numbers
    "divide": "CASE WHEN {1} = 0 THEN power({1}, -1) * {0} ELSE {0} / {1} END",
    "moderate": "{0}",
    "exp": "exp({0})",
    "pow": "CASE WHEN {0} = 1 AND isnan({1}) OR abs({0}) = 1 AND abs({1}) = {inf} THEN 1 ELSE power({0}, {1}) END",
    # These two give a BIGINT, which cannot hold every double.
    "floor": "CASE WHEN abs({0}) < 1e18 THEN floor({0}) ELSE {0} END",
    "ceil": "CASE WHEN abs({0}) < 1e18 THEN ceil({0}) ELSE {0} END",
    "half_away": "round({0})",
    "whole_quotient": "(CAST({0} AS BIGINT) div CAST({1} AS BIGINT))",
    "exactly_scaled": "{0}",
    "mod": "({0} % {1})",
    "sum": "sum({0})",
    # Text
    "bytewise": "collate({0}, 'UTF8_BINARY')",
    "sorted_literal": "{0}",
    "sorted_value": "{0}",
    # Spark maps these letters to two, or by their place in a word, and DuckDB does not.
    "lower": "lower(translate({0}, 'İΣ', 'iσ'))",
    "upper": "upper(translate({0}, 'ß', 'ẞ'))",
    "trim": f"regexp_replace({{0}}, r'^{SPACES}|{SPACES}\\z', '')",
    "starts_with": "startswith({0}, {1})",
    "ends_with": "endswith({0}, {1})",
    "contains": "contains({0}, {1})",
    "plain_pattern": r"replace({0}, '\\', '\\\\')",
    # Times
    "utc": f"CASE WHEN typeof({{0}}) = 'timestamp' THEN {_EPOCH} "
    f"+ unix_micros(CAST({{0}} AS TIMESTAMP)) * INTERVAL '0.000001' SECOND ELSE {_LOCAL} END",
    "epoch": f"CAST(CAST({{0}} - {_EPOCH} AS DECIMAL(20, 6)) AS DOUBLE)",
    "from_millis": f"({_EPOCH} + {{0}} * INTERVAL '0.001' SECOND)",
    "days_between": "datediff({0}, {1})",
    "dow": "(dayofweek({0}) - 1)",
    "isodow": "(weekday({0}) + 1)",
    "start_of": "CAST(coalesce(trunc(CAST({0} AS DATE), '{1}'), CAST({0} AS DATE)) AS TIMESTAMP_NTZ)",
    "start_of_hour": f"({_DAY} + make_dt_interval(0, hour({_LOCAL})))",
    "start_of_minute": f"({_DAY} + make_dt_interval(0, hour({_LOCAL}), minute({_LOCAL})))",
}


class Spark(Dialect):
    name = "spark"

    has_lazy_frames = True
    has_transactions = False
    has_uuid = False

    # row_number() would move every row to one partition.
    row_id = "monotonically_increasing_id()"

    spellings = _SPELLINGS
