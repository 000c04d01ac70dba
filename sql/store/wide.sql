-- In: a run's summary and coefficients. Out: one row per group, fitted or not, with columns for each numeric term.
-- The two tables are stacked and then grouped, since grouping matches NULL keys and a join would not.
{% set key_list %}{% for key in keys %}{{ key | name }}, {% endfor %}{% endset %}
SELECT
    {{ key_list }}
    {% for column in group_columns %}
    max({{ column }}) AS {{ column }},
    {% endfor %}
    {% for alias, term, column in pivoted %}
    max(CASE WHEN term = {{ term | text }} THEN {{ column }} END) AS {{ alias }},
    {% endfor %}
    run_id
FROM (
    SELECT {{ key_list }}{{ group_columns | join(", ") }}, NULL AS term, {% for column in term_columns %}NULL AS {{ column }}, {% endfor %}run_id
    FROM {{ summary }}
    UNION ALL
    SELECT {{ key_list }}{{ "NULL, " * group_columns | length }}term, {{ term_columns | join(", ") }}, run_id
    FROM {{ coefficients }}
) AS stacked
GROUP BY {{ key_list }}run_id
