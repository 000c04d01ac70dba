-- In: the user's rows. Out: those that meet the condition, with their columns under fixed names.
-- Lags need the other rows too, so then all are returned, and `kept` marks those that meet it.
SELECT
    {% if holdout | default(none) %}
    coalesce({{ holdout }}, false) AS held,
    {% endif %}
    {% if lagged | default(false) %}
    coalesce({{ where or "true" }}, false) AS kept,
    {% endif %}
    {% for column in columns %}
    {{ column.name | name }} AS {{ column.alias }}{{ "," if not loop.last }}
    {% endfor %}
FROM {{ relation }}
{% if where | default(none) and not lagged %}
WHERE {{ where }}
{% endif %}
