{#- The sums of the first powers of a column f, as a list. `w` is empty, or a weight and " * ". -#}
{% macro power_sums(count, w) %}
[{% for power in range(count) %}sum({{ w }}f{{ " * f" * power }}){{ ", " if not loop.last }}{% endfor %}]
{%- endmacro %}

{#- What tells whether powers of f, from the `first` to the cube, would add to the fit: the sums of the powers,
    and those of each one's product with the k unit-length coordinates. -#}
{% macro curve_sums(first, k, w) %}
{{ power_sums(6, w) }} AS powers,
    [{% for power in range(first, 4) %}{{ each(k, "sum(%s%sv#)" % (w, "f * " * power)) }}{{ ", " if not loop.last }}{% endfor %}] AS with_powers
{%- endmacro %}
