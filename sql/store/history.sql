-- Every stored run of one result table. A group column that a run lacks is NULL there,
-- and one whose type changed between runs shows as text.
{% for table, has in parts.items() %}
SELECT
    {% for column, type in types.items() %}
    {% if has.get(column) == type %}
    {{ column | name }}{{ "," if not loop.last }}
    {% else %}
    CAST({{ column | name if column in has else "NULL" }} AS {{ type }}) AS {{ column | name }}{{ "," if not loop.last }}
    {% endif %}
    {% endfor %}
FROM {{ table }}
{% if log %}
-- Without transactions, a killed write can leave rows of a run that never reached the log.
WHERE run_id IN (SELECT run_id FROM {{ log }} WHERE status = 'success')
{% endif %}
{{ "UNION ALL" if not loop.last }}
{% endfor %}
