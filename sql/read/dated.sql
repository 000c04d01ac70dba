{#- In: typed rows, and the format of each column that spells dates. Out: the rows with those as dates. #}
{% import "read/cells.sql" as cells with context %}
(
    SELECT * REPLACE (
        {% for column in columns %}
        CAST({{ cells.value(column.name | name, column.format) }} AS {{ "TIMESTAMP" if column in timed else "DATE" }}) AS {{ column.name | name }},
        {% endfor %}
    )
    FROM (
        SELECT * REPLACE (
            {% for column in columns %}
            {{ cells.tidied("CAST(%s AS VARCHAR)" % column.name | name) }} AS {{ column.name | name }},
            {% endfor %}
        )
        FROM {{ relation }}
    )
)
