-- In: each group's range and margin for the columns behind one term. No row of the source is read.
-- Out: for each group, how much farther down and up the term goes within the margins than at the ranges' ends.
WITH points AS (
    SELECT
        gid,
        {% for column in term.columns if column not in steps %}
        CAST(NULL AS {{ "VARCHAR" if column.kind == "text" else column.type }}) AS {{ column.alias }},
        {% endfor %}
        {% for column, n_steps in steps.items() %}
        {% set c = column.alias %}
        {% set value = "if(upper_%s, high_%s + share_%s * margin_%s, low_%s - share_%s * margin_%s)" | replace("%s", c) %}
        {% if column.kind in ("date", "timestamp") %}
        try(make_timestamp(CAST({{ value }} * {{ SECONDS_PER_DAY }} * 1e6 AS BIGINT))) AS {{ c }},
        {% else %}
        TRY_CAST({{ value }} AS {{ "DOUBLE" if term.kind == "number" and column.kind != "boolean" else column.type }}) AS {{ c }},
        {% endif %}
        {% endfor %}
        {{ each(steps | map(attribute="alias"), "share_# = 0", " AND ") }} AS at_the_ends
    FROM {{ groups }}
    {% for column, n_steps in steps.items() %}
    CROSS JOIN (SELECT unnest([false, true]) AS upper_{{ column.alias }})
    CROSS JOIN (SELECT step / {{ n_steps or 1 }} AS share_{{ column.alias }} FROM range({{ n_steps + 1 }}) AS steps (step))
    {% endfor %}
),

computed AS (
    SELECT gid, at_the_ends, CASE WHEN isfinite({{ term.sql }}) THEN {{ term.sql }} END AS z
    FROM points
)

SELECT
    min(z) FILTER (WHERE at_the_ends) - min(z) AS below,
    max(z) - max(z) FILTER (WHERE at_the_ends) AS above
FROM computed
GROUP BY gid
ORDER BY gid
