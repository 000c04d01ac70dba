-- In: rows with an actual value, a prediction and perhaps a weight. Out: each group's weighted sums of errors.
-- Deviations are taken from each group's own mean, so an offset costs no digits.
{% import "macros.sql" as m %}
{% set by %}{% for key in keys %}g{{ loop.index0 }}, {% endfor %}{% endset %}
WITH r2pipe_source AS (
{{ source }}
),

pairs AS (
    SELECT
        {% for key in keys %}
        {{ m.key_value(key.column) }} AS g{{ loop.index0 }},
        {% endfor %}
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
        {% for key in keys %}
        g{{ loop.index0 }} AS group_g{{ loop.index0 }},
        {% endfor %}
        sum(w * {{ dialect.overflow_safe("actual") }}) / sum(w) AS mean
    FROM weighted
    {% if keys %}
    GROUP BY {{ by[:-2] }}
    {% endif %}
),

errors AS (
    SELECT
        *,
        {{ dialect.overflow_safe("actual - mean") }} AS deviation,
        {{ dialect.overflow_safe("predicted - actual") }} AS miss
    FROM weighted
    JOIN means ON {{ m.same_keys(keys, [true] * keys | length, dialect) }}
    {{ dialect.fence }}
)

SELECT
    {{ by }}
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
{% if keys %}
GROUP BY {{ by[:-2] }}
{% endif %}
