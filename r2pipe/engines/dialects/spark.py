"""Spark's SQL."""

from r2pipe.engines.dialects.base import Dialect


class Spark(Dialect):
    name = "spark"

    has_lazy_frames = True
    has_transactions = False
    has_uuid = False

    # row_number() would move every row to one partition.
    row_id = "monotonically_increasing_id()"

    spellings = {
        "isfinite": "(abs({0}) < CAST('Infinity' AS DOUBLE))",
        "hash": "(xxhash64({all}) & 9223372036854775807)",
        "error": "raise_error({0})",
        "typeof": "typeof({0})",
        "bytewise": "{0}",
        "whole_row": "struct({0}.*)",
        "fields": "{0}.*",
        "entry": "try_element_at({0}, {1})",
        "approx_count": "approx_count_distinct({0})",
        "significant": "regexp_replace(format_string('%.{1}g', {0}), '(?:\\\\.0+|(\\\\.\\\\d*?[1-9])0+)(e|$)', '$1$2')",
        "utc": "CASE WHEN typeof({0}) = 'timestamp' THEN TIMESTAMP_NTZ '1970-01-01 00:00:00' "
        "+ unix_micros(CAST({0} AS TIMESTAMP)) * INTERVAL '0.000001' SECOND "
        "ELSE CAST({0} AS TIMESTAMP_NTZ) END",
        "epoch": "CAST(CAST({0} - TIMESTAMP_NTZ '1970-01-01 00:00:00' AS DECIMAL(20, 6)) AS DOUBLE)",
        "from_millis": "(TIMESTAMP_NTZ '1970-01-01 00:00:00' + {0} * INTERVAL '0.001' SECOND)",
        "days_between": "datediff({0}, {1})",
        "round": "round({0}, {1})",
        "nearest": "rint({0})",
        "mod": "(({0}) % ({1}))",
        "quotient": "(({0}) div ({1}))",
        "dow": "(dayofweek({0}) - 1)",
        "isodow": "(weekday({0}) + 1)",
        "part": "EXTRACT({1} FROM {0})",
        "positive": "CASE WHEN {0} > 0 THEN {0} END",
        "not_negative": "CASE WHEN {0} >= 0 THEN {0} END",
        "moderate": "({0})",
        "exp": "exp({0})",
        "pow": "power({0}, {1})",
        "to_double": "try_cast({0} AS DOUBLE)",
    }
