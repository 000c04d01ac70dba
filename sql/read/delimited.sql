{#- The rows of a CSV file as text. Nothing is guessed, and a row of another width is an error. #}
(
    SELECT *
    FROM read_csv(
        {{ path | text }}, auto_detect = false, header = false, hive_partitioning = false,
        delim = {{ separator | text }}, quote = '"', escape = '"', new_line = '\n',
        columns = { {% for i in range(width) %}t{{ i }}: '{{ "DOUBLE" if i in doubles else "VARCHAR" }}'{{ ", " if not loop.last }}{% endfor %} }
    )
    {% if width > 1 %}
    WHERE {% for i in range(width) %}t{{ i }} IS NOT NULL{{ " OR " if not loop.last }}{% endfor %}

    {% endif %}
)
