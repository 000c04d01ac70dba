{#- How the scoring query reads a group's stored lists. Import it with context, for `wide`.

    A column for each entry is the quickest for a row. But a factor has terms²/2 entries, and an engine takes
    long to plan so many columns or refuses them, so a wide model's lists stay lists. -#}

{#- The columns that `at` reads. Appending to a list copies it, where PostgreSQL would decompress the stored
    one again for every entry. -#}
{% macro unpack(name, length, stored=name) %}
{% if wide %}list_append({{ stored }}, {{ 0 | double }}) AS {{ name }},
{% else %}{% for i in range(length) %}({{ stored }})[{{ i + 1 }}] AS {{ name }}_{{ i }}, {% endfor %}
{% endif %}
{% endmacro %}

{% macro at(name, i) %}{{ "%s[%d]" % (name, i + 1) if wide else "%s_%d" % (name, i) }}{% endmacro %}

{#- The columns that `dot` reads. A factor is stored row by row, and row j has j entries. -#}
{% macro unpack_factor(name, rows, stored=name) %}
{% for j in range(1, rows) %}
{% set first = j * (j - 1) // 2 + 1 %}
{% if wide %}({{ stored }})[{{ first }}:{{ first + j - 1 }}] AS {{ name }}_{{ j }},
{% else %}{% for i in range(j) %}({{ stored }})[{{ first + i }}] AS {{ name }}_{{ j }}_{{ i }}, {% endfor %}
{% endif %}
{% endfor %}
{% endmacro %}

{#- Values of a row, as columns that `at` and `dot` read. A dot product takes no NULL, and a row that has
    one is refused whatever comes of it. -#}
{% macro pack(name, length) %}
{% if wide %}[{% for i in range(length) %}coalesce({{ caller(i) }}, 0){{ ", " if not loop.last }}{% endfor %}] AS {{ name }},
{% else %}{% for i in range(length) %}{{ caller(i) }} AS {{ name }}_{{ i }},
{% endfor %}
{% endif %}
{% endmacro %}

{#- Row j of a factor times the first j of a row's values. -#}
{% macro dot(factor, j, values) %}
{% if not j %}0
{%- elif wide %}list_dot_product({{ factor }}_{{ j }}, {{ values }}[1:{{ j }}])
{%- else %}({% for i in range(j) %}{{ factor }}_{{ j }}_{{ i }} * {{ values }}_{{ i }}{{ " + " if not loop.last }}{% endfor %})
{%- endif %}
{% endmacro %}
