-- Sums over the residuals. The residual e and the fitted value f are scaled so that the weighted squares
-- of each add up to 1, which keeps their fourth powers in range.
{% import "macros.sql" as m %}
{% include "fit/_leverages.sql" %},

residuals AS (
    SELECT
        *,
        v{{ k - 1 }} AS e,
        {% for j in range(k - 1) %}direction_{{ j }} * v{{ j }}{{ " + " if not loop.last }}{% endfor %} AS f,
        {{ w }}reach AS leverage,
        {{ w }}v{{ k - 1 }} * v{{ k - 1 }} AS square
    FROM reaches
),

-- A row of leverage 1 cannot be predicted from the others, so it has no leave-one-out error.
left_out AS (
    SELECT
        *,
        CASE WHEN leverage < {{ lone_leverage | double }} THEN square / ((1 - leverage) * (1 - leverage)) END AS loo_square
    FROM residuals
)

SELECT
    gid,
    {% if checks %}
    count(loo_square) AS n_predictable,
    sum(loo_square) AS press,
    max(loo_square * leverage) AS influence,
    max(CASE WHEN loo_square IS NOT NULL THEN reach END) AS max_reach,
    {% if design.weight %}
    max(leverage) AS max_leverage,
    {% endif %}
    -- Ramsey's RESET: does f² explain the residuals, beyond what the terms do?
    sum({{ w }}f * f * e) AS curve_residual,
    sum({{ w }}f * f * f * f) AS curve_square,
    [{% for j in range(k - 1) %}sum({{ w }}f * f * v{{ j }}){{ ", " if not loop.last }}{% endfor %}] AS curve_terms,
    -- Do the squared residuals grow with f?
    sum(square * square) AS spread_square,
    sum(square * f) AS spread_fitted,
    {% if design.weight or not design.spec.intercept %}
    sum(f) AS fitted_sum,
    sum(f * f) AS fitted_square,
    {% endif %}
    {% endif %}
    {% if design.spec.se != "classical" %}
    -- The middle of the sandwich estimator, over (1, v).
    {% set square = w ~ ("loo_square" if design.spec.se == "hc3" else "square") %}
    sum({{ square }}) AS sandwich_total,
    {{ m.moments("v", k - 1, predictor_pairs, square ~ " * ") }} AS sandwich,
    count(loo_square) AS n_sandwich,
    {% endif %}
    {% if design.outcome.form == "log" %}
    sum({{ w }}try(exp(u{{ k - 1 }}))) AS smearing,
    {% endif %}
    count(*) AS n
FROM left_out
GROUP BY gid
