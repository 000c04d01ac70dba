-- In: the deviations, and each group's basis. Out, as `coordinates`: each row with u = factor · d - remainder.
-- In the basis of a fit, the entries of u are uncorrelated and the last is the residual.
{% import "macros.sql" as m %}
{% if stream %}
-- This model is wide, so NumPy has worked out d, u and v. See r2pipe/passes/wide/.
WITH {% include "fit/_bases.sql" %},

coordinates AS (
    SELECT *
    FROM {{ stream }}
    JOIN bases USING (gid)
    {{ dialect.join_fence }}
)
{% else %}
{% include "fit/_deviations.sql" %},

coordinates AS (
    SELECT
        *
        {% for j in range(k) %}
        , {{ dialect.underflow_safe(m.coordinate(j, k, dialect), 100) }} AS u{{ j }}
        {% endfor %}
    FROM deviations
    {{ dialect.fence }}
)
{% endif %}
