{#- Opens the scoring query: the new rows, with the columns that the model reads under fixed names, and all
    their columns as the one value `input_row`. A query that is stored meets its rows only when it runs,
    so it checks them itself. It raises in WHERE, since an unused column would be pruned. #}
r2pipe_input (
    {% for column in job.required %}{{ column.alias }}, {% endfor %}
    {% for column in job.optional %}absent_{{ column.alias }}, {{ column.alias }}, {% endfor %}
    input_row
) AS (
    SELECT
        {% for column in job.required %}
        r2pipe_new.{{ spelled[column] }},
        {% endfor %}
        {% for column in job.optional %}
        {% set type = {"integer": "BIGINT", "number": "DOUBLE", "text": "VARCHAR"}.get(column.kind, column.type) %}
        CAST(NULL AS {{ type }}) AS {{ spelled[column] }},
        {{ dialect.column_or_null("r2pipe_new", spelled[column], type) }},
        {% endfor %}
        {{ dialect.whole_row("r2pipe_new") }}
    FROM {{ relation }} AS r2pipe_new
),

-- A large float stands for several whole numbers, so it cannot say which group or level it means.
{% macro is_inexact(column) %}
{% for other_types, limit in inexact[column] %}
abs(CAST({{ column.alias }} AS DOUBLE)) > {{ limit }} AND regexp_matches(lower(typeof({{ column.alias }})), {{ other_types | text }}){{ " OR " if not loop.last }}
{%- endfor %}
{% endmacro %}
r2pipe_checked AS (
    SELECT
        {% for column in job.required + job.optional %}
        {{ "CASE WHEN NOT (%s) THEN %s END AS" % (is_inexact(column), column.alias) if column in inexact }} {{ column.alias }},
        {% endfor %}
        coalesce(
            {% for column in inexact %}
            CASE WHEN {{ is_inexact(column) }} THEN {{ column.name | text }} END,
            {% endfor %}
            CAST(NULL AS VARCHAR)
        ) AS inexact_label,
        input_row
    FROM r2pipe_input
    WHERE CASE
        WHEN NOT coalesce({{ mode }} IN ('null', 'flag', 'error'), false)
            THEN error('r2pipe: on_extrapolation must be ''null'', ''flag'' or ''error''')
        {% for column, unsuitable, message in type_checks %}
        WHEN regexp_matches(lower(typeof({{ column.alias }})), {{ unsuitable | text }})
            THEN error({{ message | text }})
        {% endfor %}
        {% if dialect.typeof_names_fields %}
        WHEN regexp_matches(lower(typeof(input_row)), '(^struct\(|, )({{ job.outputs | join("|") }}) ')
            THEN error('r2pipe: the new rows already have a column {{ job.outputs[0] }}, {{ job.outputs[-1] }} or the like. Rename it first.')
        {% endif %}
        ELSE true
    END
)
