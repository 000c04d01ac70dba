{#- Opens the first pass: each usable row, less a shift that all groups share. #}
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %},

deviations AS (
    SELECT
        *
        {% for value in shift %}
        , {{ m.tame("z%d - %s" % (loop.index0, value | double) if value else "z%d" % loop.index0, dialect) }} AS d{{ loop.index0 }}
        {% endfor %}
    FROM observations
    WHERE usable
)
