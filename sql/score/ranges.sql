{#- The scoring query's tests of term j against its group's ranges. Import it with context. -#}
{% from "score/lists.sql" import at with context %}

{#- `strays` has four blocks with an entry for each term: where the stray values below the usual range start
    and end, and where those above it do. -#}
{% macro is_stray(j) %}
{% set n = design.numeric | length %}
coalesce(
    z{{ j }} BETWEEN {{ at("strays", j) }} AND {{ at("strays", n + j) }}
    OR z{{ j }} BETWEEN {{ at("strays", 2 * n + j) }} AND {{ at("strays", 3 * n + j) }},
    false
)
{%- endmacro %}

{% macro is_outside(j) %}
(z{{ j }} < {{ at("guard_low", j) }} OR z{{ j }} > {{ at("guard_high", j) }}){{ " AND NOT " ~ is_stray(j) if j in guard.with_strays }}
{%- endmacro %}
