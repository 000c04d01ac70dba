{#- Extends the coordinates: v is u at unit length, and `reach` is the leverage without the row's weight. #}
{% import "macros.sql" as m %}
{% include "fit/_coordinates.sql" %},

scaled AS (
    SELECT
        *
        {% for j in range(k) %}
        , {{ m.flush("scale_%d * u%d" % (j, j), dialect, 40) }} AS v{{ j }}
        {% endfor %}
    FROM coordinates
),

reaches AS (
    SELECT *, base_leverage{% for j in range(k - 1) %} + v{{ j }} * v{{ j }}{% endfor %} AS reach
    FROM scaled
)
