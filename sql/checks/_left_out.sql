{% include "fit/_leverages.sql" %},

-- In: the leverages. Out, as `left_out`: each row with what leaving it out would show. Its error would be
-- `inflation` times as large, and the residual sum of squares would fall by `share`. A row of leverage 1 cannot
-- be predicted from the others, so for it these are NULL.
inflations AS (
    SELECT
        *,
        {{ w }}v{{ n_terms }} * v{{ n_terms }} AS square,
        CASE WHEN NOT (isolated OR only_row) THEN 1 / (1 - leverage) END AS inflation,
        -- A row that moves only its own absorbed effect does no harm.
        leverage{{ " - %sbase_leverage" % w if design.absorb }} AS term_leverage
    FROM leverages
    {{ dialect.fence }}
),

left_out AS (
    SELECT *, square * inflation AS share, square * inflation * inflation AS loo_square
    FROM inflations
)
