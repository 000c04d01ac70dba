{#- What a model may put in its FROM. `regression` is the ref() of a regression, and each of these finds its
    objects beside that relation, so they follow the target, custom schemas and --defer. -#}

{#- Another of the regression's tables, such as "coefficients". -#}
{% macro table(regression, name) %}
    {{ return(api.Relation.create(regression.database, regression.schema, regression.identifier | lower ~ "_" ~ name)) }}
{% endmacro %}


{#- Every row of a relation, with its prediction and the guard's verdict. -#}
{% macro predict(regression, rows, on_extrapolation="null") %}
    {{ return(adapter.dispatch("scored", "r2pipe")(r2pipe.table(regression, "predict"), rows, on_extrapolation, [])) }}
{% endmacro %}


{#- The same for rows that hold the outcome too, with how far each is from its prediction. -#}
{% macro residuals(regression, rows, on_extrapolation="null") %}
    {% set added = ["residual", "residual_z", "outside_interval"] %}
    {{ return(adapter.dispatch("scored", "r2pipe")(r2pipe.table(regression, "residuals"), rows, on_extrapolation, added)) }}
{% endmacro %}


{% macro default__scored(function, rows, mode, added) -%}
(
    with r2pipe_rows as (select * from {{ rows }})
    select * from {{ function }}('r2pipe_rows', on_extrapolation := {{ dbt.string_literal(dbt.escape_single_quotes(mode)) }})
)
{%- endmacro %}


{#- PostgreSQL before 16 wants an alias on a subquery, but lets a join have one or not, as the caller likes. -#}
{% macro postgres__scored(function, rows, mode, added) -%}
{% if execute and (rows is string or rows.is_cte) %}
    {% do exceptions.raise_compiler_error(
        "On PostgreSQL, the rows to score must be the ref() or source() of a table or view, and " ~ rows ~ " is not."
    ) %}
{% endif -%}
((
    select
        (input_row).*, pred, pred_low, pred_high, pred_original, pred_original_low, pred_original_high,
        pred_status, pred_reason, pred_leverage, pred_run_id{% for column in added %}, {{ column }}{% endfor %}
    from {{ function }}(
        null::{{ rows.replace(limit=none, event_time_filter=none) }},
        on_extrapolation => {{ dbt.string_literal(dbt.escape_single_quotes(mode)) }}
    )
) as r2pipe_scored cross join (select) as r2pipe_nothing)
{%- endmacro %}


{#- The tables and views that r2pipe published for a regression, by the mark that ends their comments. -#}
{% macro published(regression) %}
    {% set found = run_query(
        "select relname from pg_catalog.pg_class as c"
        ~ " join pg_catalog.pg_namespace as n on n.oid = c.relnamespace"
        ~ " join pg_catalog.pg_description as d on d.objoid = c.oid and d.objsubid = 0"
        ~ " where nspname = " ~ dbt.string_literal(dbt.escape_single_quotes(regression.schema))
        ~ " and position('Managed by r2pipe (regression " ~ regression.identifier | lower ~ ").' in description) > 0"
    ) %}
    {% set relations = [] %}
    {% for row in found %}
        {% do relations.append(api.Relation.create(regression.database, regression.schema, row[0])) %}
    {% endfor %}
    {{ return(relations) }}
{% endmacro %}
