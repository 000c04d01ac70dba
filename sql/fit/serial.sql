-- Changes in the residual e and the fitted value f from one time to the next, and where the holdout begins.
-- Rows that share a time are averaged first, so that the order of the rows never matters.
{% import "macros.sql" as m %}
{% set y = k - 1 %}
{% include "fit/_coordinates.sql" %},

times AS (
    SELECT
        gid,
        z{{ k }} AS t,
        count(*) AS n,
        {% set weight = "sum(w)" if design.weight else "count(*)" %}
        sum({{ w }}scale_{{ y }} * u{{ y }}) / {{ weight }} AS e,
        sum({{ w }}scale_{{ y }} * (d{{ y }} - u{{ y }})) / {{ weight }} AS f,
        sum({{ w }}scale_{{ y }} * u{{ y }}) / sqrt({{ weight }}) AS weighted_e
    FROM coordinates
    WHERE z{{ k }} IS NOT NULL
    GROUP BY gid, z{{ k }}
),

steps AS (
    SELECT
        gid,
        t,
        weighted_e,
        weighted_e - lag(weighted_e) OVER in_time AS weighted_step,
        e - lag(e) OVER in_time AS e_step,
        f - lag(f) OVER in_time AS f_step,
        sum(n) OVER (PARTITION BY gid ORDER BY t ROWS UNBOUNDED PRECEDING) AS n_so_far,
        sum(n) OVER (PARTITION BY gid) AS n_timed
    FROM times
    WINDOW in_time AS (PARTITION BY gid ORDER BY t)
)

SELECT
    gid,
    count(*) AS n_times,
    sum(weighted_e * weighted_e) AS residual_square,
    sum(weighted_step * weighted_step) AS step_square,
    sum(f_step) AS f_sum,
    sum(e_step) AS e_sum,
    sum(f_step * f_step) AS f_square,
    sum(e_step * e_step) AS e_square,
    sum(f_step * e_step) AS f_e,
    max(CASE WHEN n_timed - n_so_far >= greatest(1, floor(n_timed * {{ share | double }} + 0.5)) THEN t END) AS cutoff
FROM steps
GROUP BY gid
