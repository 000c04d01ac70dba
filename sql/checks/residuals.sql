-- In: the rows of the fitted groups. Out: each group's sums over its residuals. The residual e and the fitted
-- value f are scaled so that the weighted squares of each add up to 1, which keeps their fourth powers in range.
{% from "fit/_sums.sql" import moments %}
{% include "fit/_leverages.sql" %},

residuals AS (
    SELECT
        *,
        v{{ n_terms }} AS e,
        {{ each(n_terms, "direction_# * v#", " + ") }} AS f,
        {{ w }}v{{ n_terms }} * v{{ n_terms }} AS square
    FROM leverages
    {{ dialect.fence }}
),

-- An isolated row cannot be predicted from the others, so it has no leave-one-out error.
left_out AS (
    SELECT *, CASE WHEN NOT (isolated OR only_row) THEN square / ((1 - leverage) * (1 - leverage)) END AS loo_square
    FROM residuals
)

SELECT
    gid,
    {% if checks %}
    sum(loo_square) AS press,
    max(loo_square * leverage) AS influence,
    max(leverage) AS max_leverage,
    max(CASE WHEN NOT isolated THEN unit_leverage{{ " - base_leverage" if levels }} END) AS max_unit_leverage,
    -- Ramsey's RESET: does f² explain the residuals, beyond what the terms do?
    sum({{ w }}f * f * e) AS curve_residual,
    sum({{ w }}f * f * f * f) AS curve_square,
    [{{ each(n_terms, "sum(%sf * f * v#)" % w) }}] AS curve_terms,
    -- Do the squared residuals grow with f? Without weights, f has mean 0 and unit length already.
    sum(square * square) AS spread_square,
    sum(square * f) AS spread_fitted,
    {{ "sum(f)" if design.weight or not design.spec.intercept else 0 }} AS fitted_sum,
    {{ "sum(f * f)" if design.weight else 1 }} AS fitted_square,
    {% endif %}
    {% if sandwich %}
    -- The middle of the sandwich estimator.
    {{ moments("v", n_terms, pairs_of(n_terms), w ~ ("loo_square * " if sandwich == "hc3" else "square * ")) }},
    {% endif %}
    {% if design.outcome.form == "log" %}
    sum({{ w }}try(exp(u{{ n_terms }}))) AS smearing,
    {% endif %}
    count(CASE WHEN isolated THEN 1 END) AS n_isolated,
    count(*) AS n
FROM left_out
GROUP BY gid
