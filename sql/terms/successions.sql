-- In: the source's rows. Out: each time, with each time that comes just before it in some series,
-- how often that is so, and one such row in words. A series' first row has no time before it.
{% import "terms/lags.sql" as lags %}
WITH r2pipe_source AS (
{{ source }}
),

timed AS (
    SELECT *, {{ design.time.sql }} AS later
    FROM r2pipe_source
),

paired AS (
    SELECT
        *,
        lag(later) OVER ({{ "PARTITION BY " ~ design.series | join(", ") if design.series }} ORDER BY later) AS earlier
    FROM timed
    WHERE isfinite(later)
)

SELECT earlier, later, count(*) AS n, min({{ lags.describe_row(design) }}) AS example
FROM paired
GROUP BY earlier, later
