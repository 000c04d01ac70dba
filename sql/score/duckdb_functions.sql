{#- Stores the scoring query as table macros, each of which takes the name of a table, view or CTE. #}
-- A macro's names resolve in the caller's catalog, which may have tables of the same names from another fit.
-- It cannot have these views, whose names hold the run's id, unless it holds this very run.
{% for view, table in view_definitions.items() %}
CREATE OR REPLACE VIEW {{ view }} AS SELECT * FROM {{ table }};
COMMENT ON VIEW {{ view }} IS {{ view_comment | text }};
{% endfor %}

{% for function in functions %}
CREATE OR REPLACE MACRO {{ function.name }}(r2pipe_rows, on_extrapolation := 'null') AS TABLE
{{ function.query(guard, tables=views, relation="query_table(r2pipe_rows)", mode="on_extrapolation") }};
COMMENT ON MACRO TABLE {{ function.name }} IS {{ function.comment | text }};
{% endfor %}
