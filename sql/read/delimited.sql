{#- In: CSV files without headers. Out: their rows that are not blank, as text except for the positions in
    `doubles`. Nothing is guessed, and a row of another width is an error. #}
(
    SELECT file_index, *
    FROM read_csv(
        [{{ paths | map("text") | join(", ") }}], auto_detect = false, header = false, hive_partitioning = false,
        delim = {{ separator | text }}, quote = '"', escape = '"', new_line = '\n',
        {% if quotes_text %}
        nullstr = 'NA', allow_quoted_nulls = false,
        {% endif %}
        columns = { {% for i in range(width) %}t{{ i }}: '{{ "DOUBLE" if i in doubles else "VARCHAR" }}', {% endfor %} }
    )
    {% if width > 1 %}
    WHERE coalesce(
        {% for i in range(width) %}
        {# Where text is quoted, NULL was written as NA, so its row is not blank. #}
        CASE WHEN t{{ i }} {{ "IS NOT NULL" if i in doubles else "NOT IN ('', ' ')" }} {{ "OR t%d IS NULL" % i if quotes_text }} THEN true END,
        {% endfor %}
        false
    )
    {% endif %}
)
