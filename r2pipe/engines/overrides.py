"""What sqlglot cannot translate, in each dialect's own SQL. {0} and so on are the translated arguments."""

_BOTH = ("postgres", "spark")
_SPARK_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
OVERRIDES = {
    "isfinite": {
        "postgres": "(abs({0}) < CAST('Infinity' AS DOUBLE PRECISION))",
        "spark": "(abs({0}) < CAST('Infinity' AS DOUBLE))",
    },
    "hash": {
        "postgres": "(hashtextextended(CAST(ROW({all}) AS TEXT), 0) & 9223372036854775807)",
        "spark": "(xxhash64({all}) & 9223372036854775807)",
    },
    # PostgreSQL has no function that raises, but a failed cast shows its text. concat defers it to run time.
    "error": {"postgres": "CAST(concat({0}) AS BOOLEAN)", "spark": "raise_error({0})"},
    "typeof": {"postgres": "CAST(pg_typeof({0}) AS TEXT)", "spark": "typeof({0})"},
    "bytewise": {"postgres": '{0} COLLATE "C"', "spark": "{0}"},
    "whole_row": {"postgres": "{0}", "spark": "struct({0}.*)"},
    "fields": {"postgres": "({0}).*", "spark": "{0}.*"},
    "entry": {"postgres": "{0}[{1}]", "spark": "try_element_at({0}, {1})"},
    "approx_count": {"postgres": "count(DISTINCT {0})", "spark": "approx_count_distinct({0})"},
    "significant": {
        "postgres": "CAST(CASE WHEN abs({0}) < 1e308 THEN CAST(to_char({0}, '9.' || repeat('9', {1} - 1) || 'EEEE') "
        "AS DOUBLE PRECISION) ELSE {0} END AS TEXT)",
        "spark": r"regexp_replace(format_string('%.{1}g', {0}), '(?:\\.0+|(\\.\\d*?[1-9])0+)(e|$)', '$1$2')",
    },
    # These three give the same answer in every session time zone.
    "utc": {
        "postgres": "(to_timestamp(EXTRACT(EPOCH FROM {0})) AT TIME ZONE 'UTC')",
        "spark": f"CASE WHEN typeof({{0}}) = 'timestamp' THEN {_SPARK_EPOCH} + unix_micros(CAST({{0}} AS TIMESTAMP)) "
        "* INTERVAL '0.000001' SECOND ELSE CAST({0} AS TIMESTAMP_NTZ) END",
    },
    "epoch": {
        "postgres": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        "spark": f"CAST(CAST({{0}} - {_SPARK_EPOCH} AS DECIMAL(20, 6)) AS DOUBLE)",
    },
    "from_millis": {
        "postgres": "(to_timestamp({0} / 1000.0) AT TIME ZONE 'UTC')",
        "spark": f"({_SPARK_EPOCH} + {{0}} * INTERVAL '0.001' SECOND)",
    },
    "days_between": {"postgres": "({0} - {1})", "spark": "datediff({0}, {1})"},
    "round": {"postgres": "round(CAST({0} AS NUMERIC), {1})", "spark": "round({0}, {1})"},
    "nearest": {"postgres": "{0}", "spark": "rint({0})"},
    "mod": {"postgres": "mod(CAST({0} AS NUMERIC), CAST({1} AS NUMERIC))", "spark": "(({0}) % ({1}))"},
    "quotient": {"postgres": "(({0}) / ({1}))", "spark": "(({0}) div ({1}))"},
    "dow": {"postgres": "CAST(EXTRACT(DOW FROM {0}) AS INT)", "spark": "(dayofweek({0}) - 1)"},
    "isodow": {"postgres": "CAST(EXTRACT(ISODOW FROM {0}) AS INT)", "spark": "(weekday({0}) + 1)"},
    "part": {"postgres": "CAST(EXTRACT({1} FROM {0}) AS INT)", "spark": "EXTRACT({1} FROM {0})"},
    # What follows runs inside try(), and gives NULL where the engine would raise and fail every group.
    "positive": dict.fromkeys(_BOTH, "CASE WHEN {0} > 0 THEN {0} END"),
    "not_negative": dict.fromkeys(_BOTH, "CASE WHEN {0} >= 0 THEN {0} END"),
    "moderate": {
        "postgres": "CASE WHEN abs({0}) > 1e150 THEN NULL WHEN abs({0}) < 1e-150 THEN 0 ELSE {0} END",
        "spark": "({0})",
    },
    "exp": {"postgres": "CASE WHEN {0} < -700 THEN 0 WHEN {0} < 709 THEN exp({0}) END", "spark": "exp({0})"},
    "pow": {
        "postgres": "CASE WHEN {0} = 0 THEN CASE WHEN {1} >= 0 THEN power({0}, {1}) END "
        "WHEN {0} < 0 AND {1} <> floor({1}) THEN NULL WHEN ({1}) * ln(abs({0})) < -700 THEN 0 "
        "WHEN ({1}) * ln(abs({0})) < 709 THEN power({0}, {1}) END",
        "spark": "power({0}, {1})",
    },
    "to_double": {
        "postgres": r"CASE WHEN CAST({0} AS TEXT) ~ '^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?[0-2]?\d?\d)?\s*$' "
        "THEN CAST({0} AS DOUBLE PRECISION) END",
        "spark": "try_cast({0} AS DOUBLE)",
    },
}
