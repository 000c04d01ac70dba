-- In: text columns, each with its format. Out: the typed columns.
-- A value that its format cannot read stops the query, so none becomes NULL unseen.
{% import "read/cells.sql" as cells with context %}
{% import "read/formats.sql" as formats %}
WITH tidied AS (
    SELECT
        {% for column in columns %}
        {% set v = "v%d" % column.position %}
        {{ v if column.format == "plain" else cells.cell(v, column) }} AS {{ v }},
        {% endfor %}
    FROM {{ text }}
)

SELECT
    {% for column in columns %}
    {% set v = "v%d" % column.position %}
    {% if column.format == "plain" %}
    CAST({{ v }} AS DOUBLE)
    {%- elif column.format == "text" %}
    CASE
        {% if column.is_category %}
        WHEN {{ cells.is_missing(v, column.markers) }} THEN NULL
        {% endif %}
        {% if column.markers == "doubtful" %}
        WHEN {{ v }} = 'NA' THEN error('a name or a missing value')
        {% endif %}
        {# r2pipe's own output puts a quote before a would-be formula. #}
        WHEN {{ v }} LIKE '''%' THEN regexp_replace({{ v }}, {{ quoted_formula | text }}, '\1')
        ELSE {{ v }}
    END
    {%- else %}
    {% set value %}
    coalesce(
        {% if column.currency == "%" %}
        CASE WHEN TRY_CAST(replace({{ v }}, ',', '.') AS DOUBLE) <> 0 THEN error('no percent sign') END,
        {% endif %}
        {% if column.format in ("point", "comma") %}
        CASE WHEN {{ formats.currency_of(v) }} <> {{ column.currency | text }} THEN error('another currency') END,
        {% endif %}
        {{ cells.value(v, column.format) }},
        CASE WHEN {{ "false" if column.has_misfits else "NOT " ~ cells.is_missing(v, column.markers) }} THEN error('misfit') END
    )
    {%- endset %}
    {% set is_number = column.format in ("integer", "whole", "point", "comma") and not column.keeps_spaces %}
    {{ cells.unless_marker(value) if missing and is_number else value }}
    {%- endif %} AS {{ column.name | name }},
    {% endfor %}
    {% for column in columns if column.has_misfits %}
    {% set v = "v%d" % column.position %}
    {{ "nullif(concat_ws(', '" if loop.first }},
        CASE WHEN {{ cells.value(v, column.format) }} IS NULL AND NOT {{ cells.is_missing(v, column.markers) }}
            THEN concat({{ column.name | text }}, ' = "', {{ v }}, '"') END
    {{ "), '') AS " ~ unread if loop.last }}
    {% endfor %}
FROM tidied
