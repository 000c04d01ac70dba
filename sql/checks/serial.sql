-- In: the rows that have a time. Out: each group's sums over its times, and over the changes from one time to
-- the next, and the last time before its holdout. x are the standardized numeric terms, and then the residual.
-- Averaging the rows that share a time makes the order of the rows irrelevant. It is slow, so it is done
-- (`merge`) only for the groups in which a first try finds ties.
{% from "fit/_sums.sql" import moments %}
{% set e = design.numeric | length %}
{% include "fit/_coordinates.sql" %},

timed AS (
    SELECT
        gid,
        t,
        n_held,
        {{ "held" if holds_by_condition else "false" }} AS held,
        {{ "w" if design.weight else 1 }} AS w,
        {% for j in range(e) %}
        {{ dialect.underflow_safe("d%d * term_scale_%d" % (j, j), 40) }} AS x{{ j }},
        {% endfor %}
        {{ dialect.underflow_safe("u%d * residual_scale" % n_terms, 40) }} AS x{{ e }}
    FROM coordinates
    WHERE t IS NOT NULL
),

{% if merge %}
merged AS (
    SELECT gid, t, 0 AS n_held, false AS held, sum(w) AS w, {{ each(e + 1, "sum(w * x#) / sum(w) AS x#") }}
    FROM timed
    GROUP BY gid, t
),
{% endif %}

steps AS (
    SELECT
        *,
        {{ each(e + 1, "x# - lag(x#) OVER backwards AS step#") }},
        {% set weighted = "sqrt(w) * x%d" % e if merge or design.weight else "x%d" % e %}
        {{ weighted }} - lag({{ weighted }}) OVER backwards AS weighted_step,
        rank() OVER backwards - 1 AS n_later
    FROM {{ "merged" if merge else "timed" }}
    WINDOW backwards AS (PARTITION BY gid ORDER BY t DESC)
)

SELECT
    gid,
    count(*) AS n,
    sum(CAST(n_later AS DOUBLE)) AS rank_sum,
    max(CASE WHEN {{ "NOT held" if holds_by_condition else "n_later >= n_held" }} THEN t END) AS cutoff,
    sum(w * x{{ e }} * x{{ e }}) AS residual_square,
    sum(weighted_step * weighted_step) AS step_square,
    {% if e %}
    [{{ each(e, "sum(x#)") }}] AS term_sums,
    [{{ each(e, "sum(x# * x#)") }}] AS term_squares,
    [{{ each(e, "sum(x# * n_later)") }}] AS term_ranks,
    {% endif %}
    {{ moments("step", e + 1, pairs_of(e + 1), "") }}
FROM steps
GROUP BY gid
