{#- Pieces that several queries share. They compute a row's coordinates in its group's basis.

    Names: g are the group columns, z the terms with the outcome last, w the weight,
    d = z - center, and u = factor · d - remainder, whose entries are uncorrelated within a group. -#}

{#- A list's entries as columns. -#}
{% macro unpack(list, length) %}
{% for i in range(length) %}{{ list }}[{{ i + 1 }}] AS {{ list }}_{{ i }}, {% endfor %}
{% endmacro %}

{#- A factor that would take over a quarter of the engine's columns stays a list. Appending to it
    makes a copy in memory, where the stored one would be decompressed again for every entry. -#}
{% macro unpack_factor(k, dialect) %}
{{- "list_append(factor, %s) AS factor, " % (0.0 | double) if k * (k - 1) // 2 > dialect.max_columns / 4 else unpack("factor", k * (k - 1) // 2) }}
{%- endmacro %}

{#- Row j of factor · d - remainder, less its own d. -#}
{% macro earlier_part(j, k, dialect) %}
{% for i in range(j) %}
{% set cell = j * (j - 1) // 2 + i %}
{{ "factor[%d]" % (cell + 1) if k * (k - 1) // 2 > dialect.max_columns / 4 else "factor_%d" % cell }} * d{{ i }}{{ " + " if not loop.last }}
{%- endfor %} - remainder_{{ j }}
{%- endmacro %}

{% macro coordinate(j, k, dialect) %}
d{{ j }}{{ " + " if j }}{{ earlier_part(j, k, dialect) }}
{%- endmacro %}

{#- Whether a row has a level of this category. NaN and infinity are none. -#}
{% macro is_present(category) %}
{% if category.kind == "number" %}coalesce(isfinite(CAST({{ category.sql }} AS DOUBLE)), false)
{%- else %}{{ category.sql }} IS NOT NULL
{%- endif %}
{% endmacro %}
