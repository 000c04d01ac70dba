-- In: the source's rows. Out, as `observations`: each row with its keys g, its terms and then its outcome z,
-- its time t and its weight w, all as doubles, and whether it is usable. r are only measured for their ranges.
{% import "keys.sql" as key %}
{% import "macros.sql" as m %}
WITH r2pipe_source AS (
{{ source }}
),

terms AS (
    SELECT
        {{ key.of_row(keys) }}
        {% for name, term in measured.items() %}
        {{ term.sql if loop.index0 < k or term.form == "dummy" else "CASE WHEN isfinite(%s) THEN %s END" % (term.sql, term.sql) }} AS {{ name }},
        {% endfor %}
        {{ dialect.overflow_safe(design.weight.sql, 50) ~ " AS w," if design.weight }}
        {{ design.absorb.sql ~ " AS level," if design.absorb }}
        {{ design.cluster.sql ~ " AS cluster," if design.cluster }}
        r2pipe_source.*
    FROM r2pipe_source
    {{ dialect.fence }}
),

observations AS (
    SELECT
        *,
        {% for label in design.categories + ((design.absorb,) if design.absorb else ()) %}{{ m.is_present(label) }} AND {% endfor %}
        {{ "isfinite(w) AND w > 0 AND" if design.weight }}
        {{ dialect.all_finite((range(design.numeric | length) | list + [n_terms]) | prefixed("z")) }} AS usable
    FROM terms
    {# The fence also keeps a join from skipping parts of the source, so a few computed terms go without. #}
    {{ dialect.terms_fence if design.variables | rejectattr("form", "eq", "column") | list | length > 8 }}
)
