-- Text columns as typed ones. A value that its format cannot read stops the query: none becomes NULL unseen.
{% import "read/formats.sql" as formats %}
SELECT
    {% for column in columns %}
    {% set v = "v%d" % loop.index0 %}
    {% if column.format == "text" %}
    {{ formats.text(v) }}
    {%- else %}
    coalesce(
        {% if column.format in ("point", "comma") %}
        CASE WHEN {{ formats.currency_of(v) }} <> {{ column.currency | text }} THEN error('another currency') END,
        {% endif %}
        {{ formats[column.format](v) }},
        CASE WHEN {{ "NOT " ~ formats.is_missing(v) if column.markers else v ~ " IS NOT NULL" }} THEN error('misfit') END
    )
    {%- endif %} AS {{ column.name | name }}{{ "," if not loop.last }}
    {% endfor %}
FROM {{ text }}
