{#- The moments of the columns prefix0, prefix1, …: the sum of the weights, and in one list the weighted
    sum of each column and then of each pair's product. `w` is empty, or a weight and " * ". -#}
{% macro moments(prefix, k, pairs, w) %}
{{ "sum(%s)" % w[:-3] if w else "count(*)" }} AS weight,
    [
        {% for i in range(k) %}
        sum({{ w }}{{ prefix }}{{ i }}),
        {% endfor %}
        {% for i, j in pairs %}
        sum({{ w }}{{ prefix }}{{ i }} * {{ prefix }}{{ j }}){{ "," if not loop.last }}
        {% endfor %}
    ] AS sums
{%- endmacro %}
