{#- A JSON Lines file with every value as text, so that no type is guessed from its first lines. #}
(
    SELECT {% for pointer in pointers %}cells[{{ loop.index }}] AS t{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %}

    FROM (
        SELECT json_extract_string(json, [{{ pointers | map("text") | join(", ") }}]) AS cells
        FROM read_json_objects({{ path }}, format = 'auto')
    )
)
