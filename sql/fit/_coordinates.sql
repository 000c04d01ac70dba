{% import "keys.sql" as key %}
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %},

-- In: the observations, and a table with each group's number gid, its basis, and what else the pass needs.
-- Out, as `coordinates`: each usable row with d = z - center and u = factor · d - remainder. In the basis of
-- a fit, the entries of u are uncorrelated and the last is the residual.
bases AS {{ dialect.materialized }} (
    SELECT
        {{ key.of_group(keys) }}
        {{ m.unpack_basis(k, dialect) }}
        {% for list, length in groups.lists.items() %}{{ m.unpack(list, length) }}{% endfor %}
        {{ (["gid"] + groups.scalars) | join(", ") }}
    FROM {{ groups.relation }}
    {{ dialect.fence }}
),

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

deviations AS (
    SELECT *, {{ each(k, dialect.overflow_safe("z# - level_center_# - level_remainder_#" if levels else "z# - center_#") ~ " AS d#") }}
    FROM observations
    JOIN bases ON {{ key.same(keys, groups.nullable, dialect) }}
    {% if levels %}
    JOIN levels ON {{ key.same(keys, groups.nullable, dialect, "level_") }} AND level = level_g{{ keys | length }}
    {% endif %}
    WHERE usable AND {{ condition }}
    {{ dialect.join_fence if keys else dialect.fence }}
),

coordinates AS (
    SELECT
        *
        {% for j in range(k) %}
        , {{ dialect.underflow_safe(m.coordinate(j, k, dialect), 100) }} AS u{{ j }}
        {% endfor %}
    FROM deviations
    {{ dialect.fence }}
)
