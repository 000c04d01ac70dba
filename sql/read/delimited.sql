{#- In: CSV files without headers. Out: their rows that are not blank, as text except for the positions in
    `doubles`. Nothing is guessed, and a row of another width is an error. #}
(
    SELECT file_index, *
    FROM read_csv(
        [{{ paths | map("text") | join(", ") }}], auto_detect = false, header = false, hive_partitioning = false,
        delim = {{ separator | text }}, quote = '"', escape = '"', new_line = '\n',
        {% if quotes_text %}
        nullstr = ['', 'NA'], allow_quoted_nulls = false,
        {% endif %}
        columns = { {% for i in range(width) %}t{{ i }}: '{{ "DOUBLE" if i in doubles else "VARCHAR" }}', {% endfor %} }
    )
    {% if width > 1 %}
    WHERE coalesce({{ each(width, "CASE WHEN t# IS NOT NULL THEN true END") }}, false)
    {% endif %}
)
