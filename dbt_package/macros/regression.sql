{#- The model's SELECT gives the rows, and meta.r2pipe says what to fit. r2pipe fits, tests and publishes on a
    connection of its own, and the model itself then becomes a view of the published summary. -#}
{% materialization regression, default %}
    {% set view = this.incorporate(type="view") %}
    {% set existing = load_cached_relation(this) %}
    {% set summary = r2pipe.table(this, "summary") %}
    {% set select = "select * from " ~ summary %}

    {{ run_hooks(pre_hooks, inside_transaction=False) }}
    {{ run_hooks(pre_hooks, inside_transaction=True) }}
    {# r2pipe sees only what is committed, and dbt commits only what has begun. #}
    {% call statement("begin") %}select 1{% endcall %}
    {{ adapter.commit() }}

    {% set readers = r2pipe.views_on(model.unique_id) %}
    {% do adapter.dispatch("fit", "r2pipe")({
        "catalog": this.database,
        "target_schema": this.schema,
        "name": this.identifier,
        "settings": (model.config.meta or {}).get("r2pipe"),
        "sql": sql,
        "sql_header": config.get("sql_header"),
        "project_dir": invocation_args_dict.get("project_dir") or ".",
        "full_refresh": should_full_refresh() | as_bool,
        "invocation_id": invocation_id,
        "views": ([view] + readers) | map("string") | list,
    }) %}

    {% set columns = r2pipe.column_names(this) %}
    {% if existing and not columns %}
        {# The results have new columns, so r2pipe dropped the views that were in their way. #}
        {% for dropped in [existing] + readers %}{% do adapter.cache_dropped(dropped) %}{% endfor %}
    {% elif existing and (not existing.is_view or columns != r2pipe.column_names(summary)) %}
        {% do adapter.drop_relation(existing) %}
    {% endif %}

    {% if config.get("contract").enforced %}{% do get_assert_columns_equivalent(select) %}{% endif %}
    {% call statement("main") %}create or replace view {{ view }} as {{ select }}{% endcall %}

    {% for relation in ([view] + r2pipe.published(this) if config.get("grants") else []) %}
        {% do apply_grants(relation, config.get("grants"), should_revoke=True) %}
    {% endfor %}
    {% do persist_docs(view, model) %}
    {{ run_hooks(post_hooks, inside_transaction=True) }}
    {{ adapter.commit() }}
    {{ run_hooks(post_hooks, inside_transaction=False) }}
    {{ return({"relations": [view]}) }}
{% endmaterialization %}


{% macro column_names(relation) %}
    {{ return(adapter.get_columns_in_relation(relation) | map(attribute="name") | list) }}
{% endmacro %}


{#- The project's views that read a node, directly or through other views and ephemeral models. -#}
{% macro views_on(unique_id) %}
    {% set views, reached = [], [unique_id] %}
    {# The loop also visits what it appends. #}
    {% for parent in reached %}
        {% for node in graph.nodes.values() if node.config.materialized in ("view", "ephemeral") %}
            {% if parent in node.depends_on.nodes and node.unique_id not in reached %}
                {% do reached.append(node.unique_id) %}
                {% if node.config.materialized == "view" %}
                    {% do views.append(api.Relation.create(node.database, node.schema, node.alias, "view")) %}
                {% endif %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(views) }}
{% endmacro %}
