{#- Opens every pass: each row's terms, and whether it is usable. #}
{% import "macros.sql" as m %}
WITH r2pipe_source AS (
{{ source }}
),

terms AS (
    SELECT
        {% for key in design.keys %}
        {{ m.key_value(key.column) }} AS g{{ loop.index0 }},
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

observations AS (
    SELECT
        *,
        {% for category in design.categories %}
        {{ m.is_present(category) }} AND
        {% endfor %}
        {% if design.weight %}
        isfinite(w) AND w > 0 AND
        {% endif %}
        {{ m.all_finite(range(design.numeric | length) | list + [k - 1], dialect) }} AS usable
    FROM terms
)
