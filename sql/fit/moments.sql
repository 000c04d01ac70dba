-- The first pass: counts, sums, cross products and ranges of every group.
{% import "macros.sql" as m %}
{% include "fit/_shifted.sql" %}


SELECT
    {% for key in design.keys %}
    g{{ loop.index0 }},
    {% endfor %}
    count(*) AS n,
    {% if design.weight %}
    sum(w) AS weight,
    min(w) AS min_weight,
    sum(ln(w)) AS log_weight,
    {% endif %}
    {% if design.time %}
    count(z{{ k }}) AS n_timed,
    {% endif %}
    {{ m.moments("d", k, pairs, w) }} AS sums,
    [{% for term in design.measured %}min(z{{ loop.index0 }}){{ ", " if not loop.last }}{% endfor %}] AS low,
    [{% for term in design.measured %}max(z{{ loop.index0 }}){{ ", " if not loop.last }}{% endfor %}] AS high
FROM deviations
{% if design.keys %}
GROUP BY {% for key in design.keys %}g{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %}
{% endif %}
