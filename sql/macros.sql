{#- Pieces that the fitting and scoring queries share.

    Names: g are the group columns, z the terms with the outcome last, w the weight,
    d = z - center, and u = factor · d - remainder, whose entries are uncorrelated within a group. -#}

{#- A key, with enums and UUIDs as plain text and without its table's collation, so that it meets
    exactly one key from another table. -#}
{% macro key_value(column) %}
{{ "(CAST(%s AS VARCHAR) COLLATE C)" % column.alias if column.kind == "text" else column.alias }}
{%- endmacro %}

{#- NULL is a key like any other. Plain equality is faster where no key is NULL, and PostgreSQL
    can only hash an equality. -#}
{% macro same_keys(keys, nullable, dialect) %}
{% set stand_ins = {"text": "''", "integer": "0", "number": "0", "boolean": "false",
                    "date": "DATE '1970-01-01'", "timestamp": "DATE '1970-01-01'"} %}
{% for key in keys %}
{% set row, group = "g%d" % loop.index0, "group_g%d" % loop.index0 %}
{{ " AND " if not loop.first }}
{%- if not nullable[loop.index0] %}{{ row }} = {{ group }}
{%- elif dialect == "postgres" and key.column.kind in stand_ins %}
{% set stand_in = stand_ins[key.column.kind] %}
coalesce({{ row }}, {{ stand_in }}) = coalesce({{ group }}, {{ stand_in }}) AND ({{ row }} IS NULL) = ({{ group }} IS NULL)
{%- else %}{{ row }} IS NOT DISTINCT FROM {{ group }}
{%- endif %}
{% else %}true
{%- endfor %}
{% endmacro %}

{#- Marks the step that unpacks each group's lists. DuckDB would move that work past the join, and do it
    for every row. -#}
{% macro once_per_group(dialect) %}{{ "MATERIALIZED " if dialect == "duckdb" }}{% endmacro %}

{#- A list's entries as columns. -#}
{% macro unpack(list, length) %}
{% for i in range(length) %}{{ list }}[{{ i + 1 }}] AS {{ list }}_{{ i }}, {% endfor %}
{% endmacro %}

{#- PostgreSQL allows 1,664 columns, so there a wide model's factor stays a list. Appending to it
    makes a copy in memory, where the stored one would be decompressed again for every entry. -#}
{% set widest_unpacked = 30 %}
{% macro unpack_basis(k, dialect) %}
{{ unpack("center", k) }}{{ unpack("remainder", k) }}
{{- "list_append(factor, %s) AS factor, " % (0.0 | double) if dialect == "postgres" and k > widest_unpacked else unpack("factor", k * (k - 1) // 2) }}
{%- endmacro %}

{#- Row j of factor · d - remainder, less its own d. -#}
{% macro earlier_part(j, k, dialect, d="d") %}
{% for i in range(j) %}
{% set cell = j * (j - 1) // 2 + i %}
{{ "factor[%d]" % (cell + 1) if dialect == "postgres" and k > widest_unpacked else "factor_%d" % cell }} * {{ d }}{{ i }}{{ " + " if not loop.last }}
{%- endfor %} - remainder_{{ j }}
{%- endmacro %}

{% macro coordinate(j, k, dialect, d="d") %}
{{ d }}{{ j }}{{ " + " if j }}{{ earlier_part(j, k, dialect, d) }}
{%- endmacro %}

{#- PostgreSQL raises when a product overflows or underflows, which would fail every group.
    There a huge value becomes NaN, which fails its own group only, and a tiny one becomes 0. -#}
{% macro tame(value, dialect, digits=75) %}
{% if dialect == "postgres" %}
CASE WHEN abs({{ value }}) < {{ (10.0 ** -digits) | double }} THEN 0 WHEN abs({{ value }}) > {{ (10.0 ** digits) | double }} THEN CAST('NaN' AS DOUBLE) ELSE {{ value }} END
{%- else %}{{ value }}
{%- endif %}
{% endmacro %}

{#- The cheaper half of that, for a value that cannot be huge: the sum rounds away what is below 1e-digits. -#}
{% macro flush(value, dialect, digits) %}
{% set tiny = (10.0 ** (16 - digits)) | double %}
{{ "(%s + %s) - %s" % (value, tiny, tiny) if dialect == "postgres" else value }}
{%- endmacro %}

{% macro square(value, dialect) %}
({{ tame(value, dialect) }}) * ({{ tame(value, dialect) }})
{%- endmacro %}

{#- The sums of the values called prefix0, prefix1, … and then of the given pairs' products. -#}
{% macro moments(prefix, k, pairs, w) %}
[
        {% for i in range(k) %}
        sum({{ w }}{{ prefix }}{{ i }}),
        {% endfor %}
        {% for i, j in pairs %}
        sum({{ w }}{{ prefix }}{{ i }} * {{ prefix }}{{ j }}){{ "," if not loop.last }}
        {% endfor %}
    ]
{%- endmacro %}

{#- Whether each z at these positions is finite. In DuckDB one test of their sum settles nearly every row,
    at a fraction of the cost. PostgreSQL would raise if the sum overflowed. -#}
{% macro all_finite(positions, dialect) %}
({{ "isfinite(z%s) OR " % positions | join(" + z") if dialect == "duckdb" }}isfinite(z{{ positions | join(") AND isfinite(z") }}))
{%- endmacro %}

{% macro is_present(category) %}
{% if category.column.kind == "number" %}coalesce(isfinite(CAST({{ category.sql }} AS DOUBLE)), false)
{%- else %}{{ category.sql }} IS NOT NULL
{%- endif %}
{% endmacro %}
