-- In: the rows that have a time. Out: each group's sums over the changes in the residual e and the fitted
-- value f between consecutive times, and where its holdout begins.
-- Averaging the rows that share a time makes the order of the rows irrelevant. It is slow, so it is done
-- (`merge`) only for the groups in which a first try finds ties.
{% set y = k - 1 %}
{% set e, f = "scale_%d * u%d" % (y, y), "scale_%d * (d%d - u%d)" % (y, y, y) %}
{% include "fit/_coordinates.sql" %},

times AS (
    SELECT
        gid,
        t,
        {{ "min(n_held) AS " if merge }}n_held,
        {% if merge %}
        {% set weight = "sum(w)" if design.weight else "count(*)" %}
        sum({{ w }}{{ e }}) / {{ weight }} AS e,
        sum({{ w }}{{ f }}) / {{ weight }} AS f,
        sum({{ w }}{{ e }}) / sqrt({{ weight }}) AS weighted_e
        {% else %}
        {{ e }} AS e,
        {{ f }} AS f
        {% if design.weight %}
        , sqrt(w) * {{ e }} AS weighted_e
        {% endif %}
        {% endif %}
    FROM coordinates
    WHERE t IS NOT NULL
    {% if merge %}
    GROUP BY gid, t
    {% endif %}
),

{% set weighted = "weighted_e" if merge or design.weight else "e" %}
steps AS (
    SELECT
        gid,
        t,
        n_held,
        {{ weighted }} AS weighted_e,
        {{ weighted }} - lag({{ weighted }}) OVER backwards AS weighted_step,
        e - lag(e) OVER backwards AS e_step,
        f - lag(f) OVER backwards AS f_step,
        rank() OVER backwards - 1 AS n_later,
        row_number() OVER backwards - 1 AS n_before
    FROM times
    WINDOW backwards AS (PARTITION BY gid ORDER BY t DESC)
)

SELECT
    gid,
    count(*) AS n_times,
    max(n_before - n_later) AS ties,
    max(CASE WHEN n_later >= n_held THEN t END) AS cutoff,
    sum(weighted_e * weighted_e) AS residual_square,
    sum(weighted_step * weighted_step) AS step_square,
    sum(f_step) AS f_sum,
    sum(e_step) AS e_sum,
    sum(f_step * f_step) AS f_square,
    sum(e_step * e_step) AS e_square,
    sum(f_step * e_step) AS f_e
FROM steps
GROUP BY gid
