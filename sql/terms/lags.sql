{#- Lags, for the fit and for scoring alike.

    In: a step called `rows`, which has the columns' aliases.
    Out: the step r2pipe_lagged, with each of those rows once, and for each lag of n periods
      c0_lagn   the value of c0 in the row of the same series that is exactly n periods earlier
      has_lagn  whether there is such a row
    A row whose time is missing or off the calendar has no tick, and so no earlier row. -#}
{% import "terms/ticks.sql" as ticks %}
{% macro steps(design, terms, rows) %}
{% set series = "PARTITION BY " ~ design.series | join(", ") if design.series else "" %}
{% set lags = terms | map(attribute="lags") | sum(start=()) | unique | list %}
{{ ticks.steps(design.calendar, design.time.sql, rows) }},

r2pipe_earlier AS (
    SELECT
        *,
        {% for periods, same_lag in lags | groupby("periods") %}
        {% set back = periods * design.calendar.step %}
        {% set earlier = "(%s ORDER BY tick RANGE BETWEEN %d PRECEDING AND %d PRECEDING)" % (series, back, back) %}
        count(tick) OVER {{ earlier }} > 0 AS has_lag{{ periods }},
        {% for lag in same_lag %}
        CASE WHEN tick IS NOT NULL THEN first_value({{ lag.column.alias }}) OVER {{ earlier }} END AS {{ lag.alias }},
        {% endfor %}
        {% endfor %}
        lag(tick) OVER ({{ series }} ORDER BY tick) AS previous_tick,
        first_value(tick) OVER ({{ series }} ORDER BY tick) AS first_tick
    FROM r2pipe_ticked
),

r2pipe_lagged AS (
    SELECT *
    FROM r2pipe_earlier
    WHERE CASE
        WHEN tick = previous_tick THEN error(concat(
            'r2pipe: two rows of one series are in one period, so lag and diff cannot tell which to use: ',
            {{ describe_row(design) }}
        ))
        ELSE true
    END
)
{%- endmacro %}

{#- A row's series and time, as text for a message. -#}
{% macro describe_row(design) %}
concat_ws(', '
    {%- for column in design.series_columns %}
    , concat({{ (column.name ~ " = ") | text }}, coalesce(CAST({{ column.exact }} AS VARCHAR), 'NULL'))
    {%- endfor %})
{%- endmacro %}
