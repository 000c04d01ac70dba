{#- In: a scan of Parquet files, and the columns that their folders name. Out: the rows with those columns.
    A file's own column wins, where DuckDB would overwrite it. #}
(
    SELECT
        * EXCLUDE ({% for name, folder in folders.items() if folder.in_files %}{{ name | name }}, {% endfor %}),
        {% for name, folder in folders.items() %}
        coalesce(
            {{ name | name if folder.in_files else "NULL" }},
            CAST(CAST([{{ folder.values | join(", ") }}] AS VARCHAR[])[CAST(file_index AS BIGINT) + 1] AS {{ folder.type }})
        ) AS {{ name | name }},
        {% endfor %}
    FROM {{ scan }}
)
