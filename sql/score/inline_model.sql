{#- A model's scoring table as literals, for a query that depends on no stored table. #}
{% macro literal(value, type) %}
{% if value is none %}CAST(NULL AS {{ type }})
{%- elif type == "DOUBLE[]" %}CAST([{{ value | map("double") | join(", ") }}] AS DOUBLE[])
{%- else %}CAST({{ value | text }} AS {{ type }})
{%- endif %}
{% endmacro %}
{% set types = [] %}
{% for name, dtype in table.schema.items() %}
{% set _ = types.append(key_types.get(name, "DOUBLE[]" if dtype.is_nested() else "DOUBLE" if dtype.is_float() else "VARCHAR")) %}
{% endfor %}
(
    VALUES
    {% for row in table.iter_rows() %}
        ({% for value in row %}{{ literal(value, types[loop.index0]) }}{{ ", " if not loop.last }}{% endfor %}){{ "," if not loop.last }}
    {% endfor %}
) AS model ({{ table.columns | join(", ") }})
