{% include "fit/_coordinates.sql" %},

-- In: the coordinates. Out, as `leverages`: each row with v, which is u scaled to unit length in its group,
-- and its leverage. A row whose leverage is 1, to within round-off, is isolated: it is fitted
-- exactly, whatever its outcome. So is the only row of an absorbed level, but no term rests on that one.
scaled AS (
    SELECT *{{ ", " ~ each(k, dialect.underflow_safe("scale_# * u#", 40) ~ " AS v#") if not stream }}
    FROM coordinates
    {{ dialect.fence }}
),

unit_leverages AS (
    SELECT *, base_leverage + {{ "squared_length" if stream else each(n_terms, "v# * v#", " + ") }} AS unit_leverage
    FROM scaled
),

leverages AS (
    {% set one = isolated_above | double %}
    {% set only_row = "(%sbase_leverage >= %s)" % (w, one) if levels else "false" %}
    SELECT
        *,
        {{ w }}unit_leverage AS leverage,
        {{ only_row }} AS only_row,
        {{ w }}unit_leverage >= {{ one }} AND NOT {{ only_row }} AS isolated
    FROM unit_leverages
)
