{#- The group columns, which every query calls g0, g1 and so on. A key has `sql` and `kind`.
    Each list ends with a comma, so that it can be empty. -#}

{#- The keys of a row. Text loses its collation, and an enum or a UUID becomes text, so that a key meets
    exactly one key of another table. -#}
{% macro of_row(keys) %}
{% for alias in keys | aliases %}
{% set key = keys[loop.index0] %}
{{ "(CAST(%s AS VARCHAR) COLLATE C)" % key.sql if key.kind == "text" else key.sql }} AS {{ alias }},
{%- endfor %}
{% endmacro %}

{% macro names(keys) %}{% for alias in keys | aliases %}{{ alias }}, {% endfor %}{% endmacro %}

{#- The keys of a table with one row for each group, under the names that `same` expects. -#}
{% macro of_group(keys, prefix="group_") %}{% for alias in keys | aliases %}{{ alias }} AS {{ prefix }}{{ alias }}, {% endfor %}{% endmacro %}

{% macro group_by(keys) %}{{ "GROUP BY " ~ keys | aliases | join(", ") if keys }}{% endmacro %}

{#- The condition that joins a row to its group. NULL is a key like any other, but plain equality is faster,
    so `nullable` says for each key whether some group has NULL there. -#}
{% macro same(keys, nullable, dialect, prefix="group_") %}
{% for alias in keys | aliases %}
{{ " AND " if not loop.first }}
{{- dialect.null_safe_equal(alias, prefix ~ alias, keys[loop.index0].kind) if nullable[loop.index0] else "%s = %s%s" % (alias, prefix, alias) }}
{%- else %}true
{%- endfor %}
{% endmacro %}

{% macro count_distinct(keys) %}{{ "approx_count_distinct(hash(%s))" % keys | aliases | join(", ") if keys else 1 }}{% endmacro %}
