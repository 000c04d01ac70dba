{#- A calendar numbers times with whole ticks.

    In: a step called `rows`, and SQL for their time. Out: the step r2pipe_ticked, with the same rows and
    their `tick`, which is NULL for a time that is missing or off the calendar. -#}
{% macro steps(calendar, time, rows) %}
r2pipe_scaled AS (
    SELECT *, ({{ time }} - {{ calendar.origin | double }}) / {{ calendar.length | double }} AS exact_tick
    FROM {{ rows }}
),

-- A time may be a fifth of a tick off. That allows for months of unequal length, for a month's last
-- working day, and for summer time. The first test keeps the cast from overflowing.
r2pipe_rounded AS (
    SELECT
        *,
        CASE WHEN abs(exact_tick) < 1e18 AND abs(exact_tick - floor(exact_tick + 0.5)) <= 0.2
            THEN CAST(floor(exact_tick + 0.5) AS BIGINT)
        END AS nearest_tick
    FROM r2pipe_scaled
),

r2pipe_ticked AS (
    SELECT
        *,
        {% if calendar.weekdays %}
        -- The working days of the whole weeks since the origin and of this week, less the holidays so far.
        CAST(
            floor(CAST(nearest_tick AS DOUBLE) / 7) * {{ calendar.weekdays | length }}
            + CASE (nearest_tick % 7 + 7) % 7
                {% for weekday in calendar.weekdays %}
                WHEN {{ weekday }} THEN {{ loop.index0 }}
                {% endfor %}
            END
            - {{ holidays_before(calendar.holidays, 0) }}
            AS BIGINT
        )
        {% else %}
        nearest_tick
        {% endif %}
        AS tick
    FROM r2pipe_rounded
)
{%- endmacro %}

{#- The number of holidays before a day, by binary search; NULL on a holiday. -#}
{% macro holidays_before(holidays, passed) %}
{% set half = holidays | length // 2 %}
{% if holidays %}
CASE WHEN nearest_tick < {{ holidays[half] }} THEN {{ holidays_before(holidays[:half], passed) }}
WHEN nearest_tick > {{ holidays[half] }} THEN {{ holidays_before(holidays[half + 1:], passed + half + 1) }} END
{%- else %}{{ passed }}
{%- endif %}
{% endmacro %}
