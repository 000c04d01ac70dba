{#- The sums of the first powers of a column f, as a list. `w` is empty, or a weight and " * ". -#}
{% macro power_sums(count, w) %}
[{% for power in range(count) %}sum({{ w }}f{{ " * f" * power }}){{ ", " if not loop.last }}{% endfor %}]
{%- endmacro %}

{#- What tells whether f² and f³ would add to the fit: the powers of f, and the products of those two with
    the k unit-length coordinates. -#}
{% macro curve_sums(k, w) %}
{{ power_sums(6, w) }} AS powers,
    [{{ each(k, "sum(%sf * f * v#)" % w) }}] AS with_square,
    [{{ each(k, "sum(%sf * f * f * v#)" % w) }}] AS with_cube
{%- endmacro %}
