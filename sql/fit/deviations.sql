-- The rows of a wide model, whose cross products are summed by matrix multiplication.
{% import "macros.sql" as m %}
{% include "fit/_shifted.sql" %}


SELECT
    gid
    {% for j in range(k) %}
    , {{ "sqrt(w) * " if design.weight }}d{{ j }} AS d{{ j }}
    {% endfor %}
FROM deviations
JOIN {{ groups }} ON {{ m.same_keys(design.keys, nullable, dialect) }}
