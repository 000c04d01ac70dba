-- A typical value of each variable, from the first rows. Summing around it keeps the digits that matter.
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %},

first_rows AS (SELECT * FROM observations WHERE usable LIMIT {{ rows }})

SELECT
    {% for term in design.variables %}
    {{ 0.0 | double if term.form == "dummy" else "median(z%d)" % loop.index0 }} AS shift_{{ loop.index0 }},
    {% endfor %}
    {% if design.keys %}
    approx_count_distinct(hash({% for key in design.keys %}g{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %})) AS n_groups,
    {% else %}
    1 AS n_groups,
    {% endif %}
    count(*) AS n_sampled,
    count(CASE WHEN {{ m.all_finite(range(k), dialect) }} THEN 1 END) AS n_finite
FROM first_rows
