-- In: the isolated rows. Out: each group's moments of them, which span what the fit cannot check, and a list
-- of their unit leverages, less an absorbed level's part, by which the guard knows them again.
{% from "fit/_sums.sql" import moments %}
{% include "fit/_leverages.sql" %}

SELECT
    gid,
    count(*) AS n,
    array_agg(unit_leverage{{ " - base_leverage" if levels }}) AS unit_leverages,
    {{ moments("v", n_terms, pairs_of(n_terms), w) }}
FROM leverages
WHERE isolated
GROUP BY gid
