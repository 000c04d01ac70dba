{#- Opens every pass: each row's terms, and whether it is usable. #}
{% import "macros.sql" as m %}
WITH r2pipe_source AS (
{{ source }}
),

terms AS (
    SELECT
        {% for key in design.keys %}
        {% set g = "g%d" % loop.index0 %}
        {{ m.key_value(key.column) }} AS {{ g }},
        {% endfor %}
        {% for term in design.measured %}
        {% if loop.index0 < k or term.form == "dummy" %}
        {{ term.sql }} AS z{{ loop.index0 }},
        {% else %}
        CASE WHEN isfinite({{ term.sql }}) THEN {{ term.sql }} END AS z{{ loop.index0 }},
        {% endif %}
        {% endfor %}
        {% if design.weight %}
        {{ m.tame(design.weight.sql, dialect, 50) }} AS w,
        {% endif %}
        r2pipe_source.*
    FROM r2pipe_source
),

{# A trusting pass takes it that the plain columns hold no NaN or infinity. #}
{% set tested = [] %}
observations AS (
    SELECT
        *,
        {% for term in design.variables %}
        {% if trusting and term.form == "column" %}
        z{{ loop.index0 }} IS NOT NULL AND
        {% elif term.form != "dummy" %}
        {% set _ = tested.append(loop.index0) %}
        {% endif %}
        {% endfor %}
        {% for category in design.categories %}
        {{ m.is_present(category) }} AND
        {% endfor %}
        {% if design.weight %}
        isfinite(w) AND w > 0 AND
        {% endif %}
        {{ m.all_finite(tested, dialect) if tested else "true" }} AS usable
    FROM terms
)
