-- In: the rows of some groups. Out: the isolated ones, of which a group has at most one for each coefficient.
-- Their coordinates span what the fit cannot check. The guard knows them again by their unit leverage, less an
-- absorbed level's part.
{% include "fit/_leverages.sql" %}

SELECT
    gid,
    unit_leverage{{ " - base_leverage" if levels }} AS unit_leverage,
    {{ "w" if design.weight else 1 | double }} AS w,
    [{{ each(n_terms, "v#") }}] AS v
FROM leverages
WHERE isolated
