{#- Pieces that the fitting and scoring queries share.

    Names: g are the group columns, z the terms with the outcome last, w the weight,
    d = z - center, and u = factor · d - remainder, whose entries are uncorrelated within a group. -#}

{#- A key, with enums and UUIDs as plain text and without its table's collation, so that it meets
    exactly one key from another table. -#}
{% macro key_value(column) %}
{{ "(CAST(%s AS VARCHAR) COLLATE C)" % column.alias if column.kind == "text" else column.alias }}
{%- endmacro %}

{#- NULL is a key like any other. Plain equality is faster where no key is NULL. -#}
{% macro same_keys(keys, nullable, dialect) %}
{% for key in keys %}
{% set row, group = "g%d" % loop.index0, "group_g%d" % loop.index0 %}
{{ " AND " if not loop.first }}
{{- dialect.null_safe_equal(row, group, key.column.kind) if nullable[loop.index0] else row ~ " = " ~ group }}
{% else %}true
{%- endfor %}
{% endmacro %}

{% macro once_per_group(dialect) %}{{ dialect.materialized }} {% endmacro %}

{#- A list's entries as columns. -#}
{% macro unpack(list, length) %}
{% for i in range(length) %}{{ list }}[{{ i + 1 }}] AS {{ list }}_{{ i }}, {% endfor %}
{% endmacro %}

{#- A factor that would take over a quarter of the engine's columns stays a list. Appending to it
    makes a copy in memory, where the stored one would be decompressed again for every entry. -#}
{% macro unpack_basis(k, dialect) %}
{{ unpack("center", k) }}{{ unpack("remainder", k) }}
{{- "list_append(factor, %s) AS factor, " % (0.0 | double) if k * (k - 1) // 2 > dialect.max_columns / 4 else unpack("factor", k * (k - 1) // 2) }}
{%- endmacro %}

{#- Row j of factor · d - remainder, less its own d. -#}
{% macro earlier_part(j, k, dialect, d="d") %}
{% for i in range(j) %}
{% set cell = j * (j - 1) // 2 + i %}
{{ "factor[%d]" % (cell + 1) if k * (k - 1) // 2 > dialect.max_columns / 4 else "factor_%d" % cell }} * {{ d }}{{ i }}{{ " + " if not loop.last }}
{%- endfor %} - remainder_{{ j }}
{%- endmacro %}

{% macro coordinate(j, k, dialect, d="d") %}
{{ d }}{{ j }}{{ " + " if j }}{{ earlier_part(j, k, dialect, d) }}
{%- endmacro %}

{% macro tame(value, dialect, digits=75) %}{{ dialect.overflow_safe(value, digits) }}{% endmacro %}
{% macro flush(value, dialect, digits) %}{{ dialect.underflow_safe(value, digits) }}{% endmacro %}

{% macro square(value, dialect) %}
({{ dialect.overflow_safe(value) }}) * ({{ dialect.overflow_safe(value) }})
{%- endmacro %}

{#- Whether each z at these positions is finite. -#}
{% macro all_finite(positions, dialect) %}{{ dialect.all_finite(positions | prefixed("z")) }}{% endmacro %}

{% macro is_present(category) %}
{% if category.kind == "number" %}coalesce(isfinite(CAST({{ category.sql }} AS DOUBLE)), false)
{%- else %}{{ category.sql }} IS NOT NULL
{%- endif %}
{% endmacro %}
