{#- From a file's raw cell to its value: tidy it, see whether it is missing, and read it in a format. -#}
{% import "read/formats.sql" as formats %}

{#- Without padding or hard spaces, with accents composed, and NULL if it is one of the file's own markers. -#}
{% macro tidied(raw) %}
{% set v %}
CASE WHEN strlen({{ raw }}) = length({{ raw }}) AND {{ raw }} >= '!' AND NOT suffix({{ raw }}, ' ') AND NOT suffix({{ raw }}, chr(9)) THEN {{ raw }}
    ELSE nullif(nfc_normalize(regexp_replace(regexp_replace({{ raw }}, '{{ padding }}', '', 'g'), '{{ hard_space }}', ' ', 'g')), '') END
{%- endset %}
{{ "CASE WHEN %s NOT IN (%s) THEN %s END" % (v, missing | map("text") | join(", "), v) if missing else v }}
{%- endmacro %}

{% macro cell(raw, column) %}{{ "nullif(%s, '')" % raw if column.keeps_spaces else tidied(raw) }}{% endmacro %}

{#- Programs write a few markers, and people many more. Among labels, only the former mean a missing value. -#}
{% macro is_missing(v, markers) %}
{% if markers == "none" %}
{{ v }} IS NULL
{%- elif markers == "all" %}
lower(coalesce({{ v }}, '')) IN (
    '', 'na', 'n/a', 'n.a.', '<na>', 'nan', 'nat', 'null', 'none', 'nil', 'missing', '\n', '-', '--', '–', '—', '.', '?',
    '#n/a', '#div/0!', '#value!', '#num!', '#ref!', '#name?', '#null!'
)
{%- else %}
coalesce({{ v }}, '') IN ('', {{ "'NA', " if markers == "machine" }}'N/A', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', '\N')
{%- endif %}
{%- endmacro %}

{% macro value(v, format) %}{{ formats.patterned(v, format) if "%" in format else formats[format](v) }}{% endmacro %}

{#- The marker -200 is also written -200.0 and -200,0, so numbers are compared too. -#}
{% macro unless_marker(number) %}
CASE WHEN NOT list_contains(
    [{% for marker in missing %}TRY_CAST({{ marker | replace(",", ".") | text }} AS DOUBLE), {% endfor %}], {{ number }}
) THEN {{ number }} END
{%- endmacro %}

{#- A row for each cell that has a value, with its column's `position`. The columns are tidied alike. -#}
{% macro values(columns, text) %}
(
    SELECT * FROM (
        SELECT position, {{ cell("raw", columns[0]) }} AS v
        FROM (
            SELECT unnest([{{ columns | join(", ", "position") }}]) AS position, unnest(cells) AS raw
            FROM (SELECT [v{{ columns | join(", v", "position") }}] AS cells FROM {{ text }})
        )
        OFFSET 0
    )
    WHERE NOT {{ is_missing("v", columns[0].markers) }}
)
{%- endmacro %}
