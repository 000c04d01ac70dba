{#- In: JSON Lines files. Out: every value as text, so that no type is guessed from the first lines. #}
(
    SELECT file_index, {% for pointer in pointers %}cells[{{ loop.index }}] AS t{{ loop.index0 }}, {% endfor %}

    FROM (
        SELECT file_index, json_extract_string(json, [{{ pointers | map("text") | join(", ") }}]) AS cells
        FROM read_json_objects([{{ paths | map("text") | join(", ") }}], format = 'auto', hive_partitioning = false)
    )
)
