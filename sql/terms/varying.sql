-- In: the source's rows. Out: one row, which says of each of these date columns whether it could be the time:
-- most rows have it, and it varies within some group.
WITH r2pipe_source AS (
{{ source }}
),

by_group AS (
    SELECT
        {% for column in columns %}
        count({{ column.alias }}) AS n_{{ column.alias }},
        min({{ column.alias }}) < max({{ column.alias }}) AS varies_{{ column.alias }},
        {% endfor %}
        count(*) AS n
    FROM r2pipe_source
    {% if keys %}
    GROUP BY {{ keys | join(", ") }}
    {% endif %}
)

SELECT
    {% for column in columns %}
    2 * sum(n_{{ column.alias }}) > sum(n) AND count(CASE WHEN varies_{{ column.alias }} THEN 1 END) > 0 AS {{ column.alias }}{{ "," if not loop.last }}
    {% endfor %}
FROM by_group
