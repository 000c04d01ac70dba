-- Sums of errors per group. Deviations are taken from each group's own mean, so an offset costs no digits.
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
        CASE WHEN isfinite({{ actual.sql }}) AND isfinite({{ predicted.sql }}) THEN {{ actual.sql }} END AS actual,
        {{ predicted.sql }} AS predicted
    FROM r2pipe_source
),

means AS (
    SELECT
        {% for key in keys %}
        g{{ loop.index0 }} AS group_g{{ loop.index0 }},
        {% endfor %}
        sum({{ m.tame("actual", dialect) }}) / nullif(count(actual), 0) AS mean
    FROM pairs
    {% if keys %}
    GROUP BY {{ by[:-2] }}
    {% endif %}
),

errors AS (
    SELECT
        *,
        {{ m.tame("actual - mean", dialect) }} AS deviation,
        {{ m.tame("predicted - actual", dialect) }} AS miss
    FROM pairs
    JOIN means ON {{ m.same_keys(keys, [true] * keys | length, dialect) }}
)

SELECT
    {{ by }}
    count(actual) AS n_obs,
    count(*) - count(actual) AS n_dropped,
    min(actual) AS low,
    max(actual) AS high,
    sum(deviation) AS deviation,
    sum(deviation * deviation) AS deviation_square,
    sum(miss * miss) AS ss_res,
    sum(abs(miss)) AS absolute_miss,
    sum(miss) AS miss
FROM errors
{% if keys %}
GROUP BY {{ by[:-2] }}
{% endif %}
