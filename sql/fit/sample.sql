-- In: the first usable rows. Out: a typical value of each variable, since summing around it keeps the digits
-- that matter, and how many groups these rows are in.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %},

first_rows AS (SELECT * FROM observations WHERE usable LIMIT {{ rows }})

SELECT
    {% for term in design.variables %}
    {{ 0.0 | double if term.form == "dummy" else "median(z%d)" % loop.index0 }} AS shift_{{ loop.index0 }},
    {% endfor %}
    {{ key.count_distinct(keys) }} AS n_groups,
    count(*) AS n_sampled
FROM first_rows
