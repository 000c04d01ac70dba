-- In: all the source's rows. Out: those that meet the condition, with the earlier values that terms use.
-- `warm_up` marks a row so near its series' start that it can have none.
{% import "terms/lags.sql" as lags %}
WITH r2pipe_unlagged AS (
{{ source }}
),

{{ lags.steps(design, design.variables, "r2pipe_unlagged") }}

SELECT *, coalesce(tick - first_tick < {{ design.longest_lag * design.calendar.step }}, false) AS warm_up
FROM r2pipe_lagged
WHERE kept
