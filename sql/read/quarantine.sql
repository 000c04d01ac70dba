-- The rows that keep a contract or, given a name for their `reason`, the rows that break it.
SELECT
    {% for column in columns %}
    numbered.{{ column | name }}{{ "," if not loop.last or reason }}
    {% endfor %}
    {% if reason %}
    {{ "concat_ws(': ', reasons.rule, numbered.%s)" % unread if unread else "reasons.rule" }} AS {{ reason | name }}
    {% endif %}
FROM {{ numbered }} AS numbered
LEFT JOIN {{ reasons }} AS reasons ON reasons.{{ row }} = numbered.{{ row }}
WHERE reasons.{{ row }} IS {{ "NOT" if reason }} NULL
