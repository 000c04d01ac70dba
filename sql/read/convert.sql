-- Text columns as typed ones. A value that its format cannot read stops the query: none becomes NULL unseen.
{% import "read/formats.sql" as formats %}
SELECT
    {% for column in columns %}
    {% set raw = "v%d" % loop.index0 %}
    {% set v = raw if column.use == "spare" else formats.trimmed(raw) %}
    {% if column.format == "text" %}
    {{ formats.text(v, quoted_formula) }}
    {%- elif column.format == "plain" %}
    CAST({{ raw }} AS DOUBLE)
    {%- else %}
    coalesce(
        {# Most values need no trimming, and the later lines run only for those that are left. #}
        {% if column.currency == "%" %}
        CASE WHEN TRY_CAST(replace({{ v }}, ',', '.') AS DOUBLE) <> 0 THEN error('no percent sign') END,
        {% elif column.format == "point" %}
        TRY_CAST({{ raw }} AS DOUBLE),
        {% elif column.format in ("integer", "iso_date") %}
        {{ formats[column.format](raw) }},
        {% endif %}
        {% if column.format in ("point", "comma") %}
        CASE WHEN {{ formats.currency_of(v) }} <> {{ column.currency | text }} THEN error('another currency') END,
        {% endif %}
        {{ formats[column.format](v) }},
        {% if column.has_misfits %}
        NULL
        {% else %}
        CASE WHEN {{ "NOT " ~ formats.is_missing(v) if column.markers else v ~ " IS NOT NULL" }} THEN error('misfit') END
        {% endif %}
    )
    {%- endif %} AS {{ column.name | name }}{{ "," if not loop.last }}
    {% endfor %}
    {% if columns | selectattr("has_misfits") | list %}
    , nullif(concat_ws(
        ', '
        {% for column in columns %}
        {% if column.has_misfits %}
        {% set v = formats.trimmed("v%d" % loop.index0) %}
        , CASE WHEN {{ formats[column.format](v) }} IS NULL AND NOT {{ formats.is_missing(v) }}
            THEN concat({{ column.name | text }}, ' = "', {{ v }}, '"') END
        {% endif %}
        {% endfor %}
    ), '') AS {{ unread }}
    {% endif %}
FROM {{ text }}
