{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %},

-- In: the observations and a table of groups. Out, as `deviations`: each usable row with its group's values,
-- and with d = z - center if the groups have a center.
{% include "fit/_bases.sql" %},

{% if levels %}
-- With absorbed effects, a row is measured from the mean of its level instead.
levels AS {{ dialect.materialized }} (
    SELECT
        {{ key.of_group(keys + (design.absorb,), "level_") }}
        {% for j in range(k) %}center[{{ j + 1 }}] AS level_center_{{ j }}, remainder[{{ j + 1 }}] AS level_remainder_{{ j }}, {% endfor %}
        base_leverage,
        mean_time
    FROM {{ levels.relation }}
    {{ dialect.fence }}
),
{% endif %}

{% set deviation = "z# - level_center_# - level_remainder_#" if levels else "z# - center_#" %}
deviations AS (
    SELECT *{{ ", " ~ each(k, dialect.overflow_safe(deviation) ~ " AS d#") if levels or "center" in groups.lists }}
    FROM observations
    JOIN bases ON {{ key.same(keys, groups.nullable, dialect) }}
    {% if levels %}
    JOIN levels ON {{ key.same(keys, groups.nullable, dialect, "level_") }} AND level = level_g{{ keys | length }}
    {% endif %}
    WHERE usable AND {{ condition }}
    {{ dialect.join_fence if keys else dialect.fence }}
)
