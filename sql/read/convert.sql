-- In: text columns, each with its format. Out: the typed columns.
-- A value that its format cannot read stops the query, so none becomes NULL unseen.
-- Columns that are read alike go through one list, since DuckDB is slow to plan thousands of expressions.
{% import "read/cells.sql" as cells with context %}
{% import "read/formats.sql" as formats %}
{% macro as_text(column) %}
CASE
    {% if column.is_category %}
    WHEN {{ cells.is_missing("v", column.markers) }} THEN NULL
    {% endif %}
    {% if column.markers == "doubtful" %}
    WHEN v = 'NA' THEN error('a name or a missing value')
    {% endif %}
    WHEN v LIKE '''%' THEN regexp_replace(v, {{ quoted_formula | text }}, '\1')
    ELSE v
END
{%- endmacro %}
{% macro as_value(column) %}
coalesce(
    {% if column.currency == "%" %}
    CASE WHEN TRY_CAST(replace(v, ',', '.') AS DOUBLE) <> 0 THEN error('no percent sign') END,
    {% endif %}
    {% if column.format in ("point", "comma") %}
    CASE WHEN {{ formats.currency_of("v") }} <> {{ column.currency | text }} THEN error('another currency') END,
    {% endif %}
    {{ cells.value("v", column.format) }},
    CASE WHEN {{ "false" if column.has_misfits else "NOT " ~ cells.is_missing("v", column.markers) }} THEN error('misfit') END
)
{%- endmacro %}
WITH lists AS (
    SELECT
        {% for alike in kinds %}
        {% set column = alike[0] %}
        {% if column.format == "plain" %}
        CAST([v{{ alike | join(", v", "position") }}] AS DOUBLE[])
        {% else %}
        ([v{{ alike | join(", v", "position") }}])
            .list_transform(lambda raw: {{ cells.cell("raw", column) }})
            .list_transform(lambda v: {{ as_text(column) if column.format == "text" else as_value(column) }})
            {% if missing and column.format in ("integer", "whole", "point", "comma") and not column.keeps_spaces %}
            .list_transform(lambda number: {{ cells.unless_marker("number") }})
            {% endif %}
        {% endif %}
            AS kind{{ loop.index0 }},
        {% endfor %}
        {% for column in columns if column.has_misfits %}
        {% set v = cells.cell("v%d" % column.position, column) %}
        {{ "nullif(concat_ws(', '" if loop.first }},
            CASE WHEN {{ cells.value(v, column.format) }} IS NULL AND NOT {{ cells.is_missing(v, column.markers) }}
                THEN concat({{ column.name | text }}, ' = "', {{ v }}, '"') END
        {{ "), '') AS " ~ unread if loop.last }}
        {% endfor %}
    FROM {{ text }}
)

SELECT
    {% for column in columns %}
    kind{{ places[column][0] }}[{{ places[column][1] }}] AS {{ column.name | name }},
    {% endfor %}
    {{ unread if columns | selectattr("has_misfits") | list }}
FROM lists
