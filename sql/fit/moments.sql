-- The first pass: counts, sums, cross products and ranges of every group.
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %},

deviations AS (
    SELECT
        *
        {% for value in shift %}
        , {{ m.tame("z%d - %s" % (loop.index0, value | double) if value else "z%d" % loop.index0, dialect) }} AS d{{ loop.index0 }}
        {% endfor %}
    FROM observations
    WHERE usable
)

SELECT
    {% for key in design.keys %}
    g{{ loop.index0 }},
    {% endfor %}
    {% if design.weight %}
    sum(w) AS weight,
    min(w) AS min_weight,
    sum(ln(w)) AS log_weight,
    {% endif %}
    {% if design.time %}
    count(z{{ k }}) AS n_timed,
    {% endif %}
    {# A wide model has these summed by NumPy. #}
    {% if pairs %}
    {{ m.moments("d", k, pairs, w) }} AS sums,
    [{% for term in design.measured %}min(z{{ loop.index0 }}){{ ", " if not loop.last }}{% endfor %}] AS low,
    [{% for term in design.measured %}max(z{{ loop.index0 }}){{ ", " if not loop.last }}{% endfor %}] AS high,
    {% endif %}
    count(*) AS n
FROM deviations
{% if design.keys %}
GROUP BY {% for key in design.keys %}g{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %}
{% endif %}
