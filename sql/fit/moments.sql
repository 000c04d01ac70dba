-- The first pass. In: the usable rows. Out: each group's count, its ranges, and its moments around a shift
-- that all groups share.
{% import "keys.sql" as key %}
{% from "fit/_sums.sql" import moments, other_totals with context %}
{% include "fit/_observations.sql" %},

deviations AS (
    SELECT
        *
        {% for value in shift %}
        , {{ dialect.overflow_safe("z%d - %s" % (loop.index0, value | double) if value else "z%d" % loop.index0) }} AS d{{ loop.index0 }}
        {% endfor %}
    FROM observations
    WHERE usable
    {{ dialect.fence }}
)

SELECT
    {{ key.names(keys) }}
    {{ other_totals() }}
    {{ moments("d", k, pairs, w) }},
    [{{ each(measured, "min(#)") }}] AS low,
    [{{ each(measured, "max(#)") }}] AS high,
    count(*) AS n
FROM deviations
{{ key.group_by(keys) }}
