-- In: a result table's archives, one for each layout. Out: every stored run of that table.
-- A column that an archive lacks is NULL there, and one whose type differs between archives shows as text.
SELECT
    {% for column, type in types.items() %}
    CAST(NULL AS {{ type }}) AS {{ column | name }}{{ "," if not loop.last }}
    {% endfor %}
WHERE false
{% for table, columns in parts.items() %}
UNION ALL
SELECT
    {% for column, type in types.items() %}
    CAST({{ columns[column] | name if column in columns else "NULL" }} AS {{ type }}){{ "," if not loop.last }}
    {% endfor %}
FROM {{ table }}
{% if log and table != unstored %}
-- Without transactions, a killed write can leave rows of a run that never reached the log.
WHERE run_id IN (SELECT run_id FROM {{ log }} WHERE status = 'success')
{% endif %}
{% endfor %}
