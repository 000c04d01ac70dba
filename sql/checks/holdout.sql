-- In: the held-out rows, and the training rows that make the naive forecast, in the basis of a fit on all the
-- training rows. Out: each group's sums over the errors on the held-out rows.
{% set y, error = "z%d" % n_terms, "u%d" % n_terms %}
{% set weight = "w" if design.weight else "1" %}
{% macro mean(rows, within) %}
sum(CASE WHEN {{ rows }} THEN {{ w }}outcome END) OVER (PARTITION BY {{ within }})
            / sum(CASE WHEN {{ rows }} THEN {{ weight }} END) OVER (PARTITION BY {{ within }})
{%- endmacro %}
{% include "fit/_leverages.sql" %},

errors AS (
    SELECT
        gid,
        {{ "level," if design.absorb }}
        {{ weight }} AS w,
        {{ held }} AS tested,
        {{ dialect.overflow_safe(y ~ " - origin") }} AS outcome,
        {{ error }} * {{ error }} AS square,
        {{ error }} * {{ error }} / ({{ "1 / w" if design.weight else "1" }} + unit_leverage) AS standard_square,
        half_width,
        miss_width
    FROM leverages
    -- The other rows cannot predict one that needs a term they lack, such as a new category.
    WHERE true
    {% for j in aliased %}
        AND (scale_{{ j }} > 0 OR abs(u{{ j }}) <= alias_tolerance_{{ j }})
    {% endfor %}
    {{ dialect.fence }}
),

compared AS (
    SELECT
        *,
        outcome - {{ mean("tested", "gid") }} AS deviation,
        {% if design.absorb %}
        outcome - coalesce({{ mean("NOT tested", "gid, level") }}, {{ mean("NOT tested", "gid") }}) AS naive_error
        {% else %}
        outcome - {{ mean("NOT tested", "gid") }} AS naive_error
        {% endif %}
    FROM errors
)

SELECT
    gid,
    count(*) AS n,
    sum(w) AS weight,
    min(outcome) AS low,
    max(outcome) AS high,
    sum(w * square) AS ss_res,
    sum(w * deviation * deviation) AS ss_tot,
    sum(w * naive_error * naive_error) AS ss_naive,
    sum(standard_square) AS standard_square,
    count(CASE WHEN standard_square <= half_width * half_width THEN 1 END) AS n_covered,
    count(CASE WHEN standard_square > miss_width * miss_width THEN 1 END) AS n_missed
FROM compared
WHERE tested
GROUP BY gid
