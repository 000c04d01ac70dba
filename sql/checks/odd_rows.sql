-- In: the rows of groups that have an odd one. Out: each isolated row, and the row whose influence or share of
-- the residual reaches the group's largest, with what the other rows expect of it.
{% include "checks/_left_out.sql" %}


{% set root_w = "sqrt(w) * " if design.weight else "" %}
SELECT
    gid,
    CASE WHEN isolated THEN 1 ELSE 0 END AS isolated,
    z{{ n_terms }} AS outcome,
    z{{ n_terms }} - u{{ n_terms }} * inflation AS expected,
    {{ root_w }}v{{ n_terms }} * inflation AS error,
    [{{ each(n_terms, "z#") }}] AS terms,
    [{{ each(n_terms, root_w ~ "v#") }}] AS coordinates
FROM left_out
WHERE isolated OR share >= min_share OR loo_square * term_leverage >= min_influence
