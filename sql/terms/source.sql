-- The source's rows that meet the condition, with users' columns under fixed names.
SELECT
    {% if holdout | default(none) %}
    coalesce({{ holdout }}, false) AS held,
    {% elif hashed_share | default(0) %}
    hash({{ hashed | map("name") | join(", ") }}) % 10000 < {{ (hashed_share * 10000) | round | int }} AS held,
    {% endif %}
    {% for column in columns %}
    {{ column.name | name }} AS {{ column.alias }}{{ "," if not loop.last }}
    {% endfor %}
FROM {{ relation }}
{% if where | default(none) %}
WHERE {{ where }}
{% endif %}
