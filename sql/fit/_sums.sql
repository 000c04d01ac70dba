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


{#- Ends a query with the moments of each group, or of each group and cell. A wide model's rows come out
    instead, for NumPy to sum. -#}
{% macro moments_or_rows(step, prefix, k, w, cell=false) %}
{% if as_rows %}
SELECT gid, {{ "cell" if cell else "0 AS cell" }}, coalesce({{ w }}{{ 1 | double }}, 0) AS w, {{ each(k, prefix ~ "# AS s#") }}
FROM {{ step }}
{% else %}
SELECT gid, {{ "cell," if cell }} count(*) AS n, {{ moments(prefix, k, pairs_of(k), w) }}
FROM {{ step }}
GROUP BY gid{{ ", cell" if cell }}
{% endif %}
{% endmacro %}


{#- What the first pass takes of the weight and the time. -#}
{% macro other_totals() %}
{{ "min(w) AS min_weight, sum(ln(w)) AS log_weight," if design.weight }}
    {{ "count(t) AS n_timed," if design.time }}
{%- endmacro %}
