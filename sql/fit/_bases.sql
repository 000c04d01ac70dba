{% import "keys.sql" as key %}
{% import "macros.sql" as m %}
-- Each group's number gid, and what the pass needs to know of it, with a column for each entry of a list.
bases AS {{ dialect.materialized }} (
    SELECT
        {{ key.of_group(keys) }}
        {{ m.unpack_factor(k, dialect) if groups.has_factor }}
        {% for list, length in groups.lists.items() %}{{ m.unpack(list, length) }}{% endfor %}
        {% for name in groups.scalars %}{{ name }}, {% endfor %}
        {{ dialect.repeated("gid") }} AS gid
    FROM {{ groups.relation }}
    {{ dialect.fence }}
)
