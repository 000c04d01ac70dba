-- In: pairs of times that follow each other in a series, and a calendar to try.
-- Out: each distance in ticks between such times, shortest first, with how often it occurs.
-- The distance is NULL where a time is off the calendar.
{% import "terms/ticks.sql" as ticks %}
WITH times AS (
    SELECT DISTINCT later AS moment FROM {{ pairs }}
),

{{ ticks.steps(calendar, "moment", "times") }}

SELECT second.tick - first.tick AS gap, CAST(sum(n) AS BIGINT) AS n
FROM {{ pairs }} AS pairs
JOIN r2pipe_ticked AS first ON first.moment = pairs.earlier
JOIN r2pipe_ticked AS second ON second.moment = pairs.later
GROUP BY gap
ORDER BY gap
