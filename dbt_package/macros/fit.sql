{#- Each adapter's way to hand a model to r2pipe. The call returns when the run is published, or raises. -#}

{% macro default__fit(node) %}
    {% do exceptions.raise_compiler_error("A regression runs on dbt-duckdb or dbt-postgres, not on " ~ target.type ~ ".") %}
{% endmacro %}


{% macro duckdb__fit(node) %}
    {% set plugin = (target.plugins or []) | selectattr("module", "eq", "r2pipe.dbt") | first %}
    {% if not plugin %}
        {% do exceptions.raise_compiler_error(
            "A regression needs r2pipe's plugin. In profiles.yml, add to the output " ~ target.name
            ~ ": plugins: [{module: r2pipe.dbt}]"
        ) %}
    {% endif %}
    {% do adapter.store_relation(plugin.alias or "dbt", this, [], "", "", node) %}
{% endmacro %}


{#- dbt-postgres has no plugins, so `r2pipe dbt` listens for this line of the log. -#}
{% macro postgres__fit(node) %}
    {% if not env_var("R2PIPE_RUNS_DBT", "") %}
        {% do exceptions.raise_compiler_error(
            "On PostgreSQL, dbt alone cannot fit a regression. Run the same command as: r2pipe dbt " ~ flags.WHICH
        ) %}
    {% endif %}
    {% do log("r2pipe fits " ~ tojson(node)) %}
{% endmacro %}
