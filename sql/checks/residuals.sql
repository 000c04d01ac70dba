-- In: the rows of the fitted groups. Out: each group's sums over its residuals. f is a row's fitted value,
-- standardized so that its powers stay in range. For a wide model, NumPy gives f and sums the products with v.
{% from "checks/_curve.sql" import curve_sums, power_sums %}
{% from "fit/_sums.sql" import moments %}
{% include "checks/_left_out.sql" %},

residuals AS (
    SELECT
        *,
        {{ dialect.underflow_safe(each(n_terms, "direction_# * v#", " + "), 30) ~ " AS f," if not stream }}
        -- The error's size runs from 0 to 1, so that a few large errors cannot pass for a pattern.
        1 - typical_share / (typical_share + coalesce(share, typical_share / 2)) AS size
    FROM left_out
    {{ dialect.fence }}
)

SELECT
    gid,
    {% if checks %}
    sum(loo_square) AS press,
    max(loo_square * leverage) AS influence,
    max(loo_square * term_leverage) AS term_influence,
    max(leverage) AS max_leverage,
    max(CASE WHEN NOT isolated THEN unit_leverage{{ " - base_leverage" if design.absorb }} END) AS max_unit_leverage,
    max(share) AS worst_share,
    -- Do the residuals bend along f?
    {{ power_sums(6, w) ~ " AS powers" if stream else curve_sums(2, k, w) }},
    -- Does the size of the errors change along f?
    [sum(size), sum(size * f), sum(size * f * f)] AS sizes,
    sum(size * size) AS size_square,
    {{ power_sums(4, "") }} AS plain_powers,
    -- Are rows piled at an end of a variable's range?
    [
        {% for j in numeric %}
        CAST(count_if(z{{ j }} = low_{{ loop.index0 }} OR z{{ j }} = high_{{ loop.index0 }}) AS DOUBLE){{ "," if not loop.last }}
        {% endfor %}
    ] AS n_at_ends,
    {% endif %}
    {% if sandwich and not stream %}
    -- The middle of the sandwich estimator.
    {{ moments("v", n_terms, pairs_of(n_terms), w ~ ("loo_square * " if sandwich == "hc3" else "square * ")) }},
    {% endif %}
    {% if design.outcome.form == "log" %}
    sum({{ w }}try(exp(u{{ n_terms }}))) AS smearing,
    {% endif %}
    count_if(isolated) AS n_isolated,
    count(*) AS n
FROM residuals
GROUP BY gid
