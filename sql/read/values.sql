{#- One text column as `v`. A column that is only passed through keeps its spaces. #}
{% import "read/formats.sql" as formats %}
(SELECT {{ raw if column.use == "spare" else formats.trimmed(raw) }} AS v FROM {{ text }})
