-- In: rows with an actual value, a prediction and perhaps a weight. Out: each group's weighted sums of errors.
-- Deviations are taken from each group's own mean, so an offset costs no digits.
{% import "keys.sql" as key %}
WITH r2pipe_source AS (
{{ source }}
),

pairs AS (
    SELECT
        {{ key.of_row(keys) }}
        {{ actual.sql }} AS actual,
        {{ predicted.sql }} AS predicted,
        {{ dialect.overflow_safe(weight.sql, 50) if weight else 1.0 | double }} AS weight
    FROM r2pipe_source
),

-- A row that cannot be used keeps its place, to be counted, and has NULL for its weight.
weighted AS (
    SELECT
        *,
        CASE WHEN isfinite(actual) AND isfinite(predicted) AND isfinite(weight) AND weight > 0 THEN weight END AS w
    FROM pairs
),

means AS (
    SELECT
        {{ key.of_group(keys) }}
        sum(w * {{ dialect.overflow_safe("actual") }}) / sum(w) AS mean
    FROM weighted
    {{ key.group_by(keys) }}
),

errors AS (
    SELECT
        *,
        {{ dialect.overflow_safe("actual - mean") }} AS deviation,
        {{ dialect.overflow_safe("predicted - actual") }} AS miss
    FROM weighted
    JOIN means ON {{ key.same(keys, [true] * keys | length, dialect) }}
    {{ dialect.fence }}
)

SELECT
    {{ key.names(keys) }}
    count(w) AS n_obs,
    count(*) - count(w) AS n_dropped,
    sum(w) AS weight,
    min(CASE WHEN w > 0 THEN actual END) AS low,
    max(CASE WHEN w > 0 THEN actual END) AS high,
    sum(w * deviation) AS deviation,
    sum(w * deviation * deviation) AS deviation_square,
    sum(w * miss * miss) AS ss_res,
    sum(w * abs(miss)) AS absolute_miss,
    sum(w * miss) AS miss
FROM errors
{{ key.group_by(keys) }}
