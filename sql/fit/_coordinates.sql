{#- Opens every later pass: each usable row, joined to its group's basis and expressed in it.
    `lists` and `scalars` name whatever else the pass needs to know about the group. #}
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %},

bases AS {{ m.once_per_group(dialect) }}(
    SELECT
        {% for key in design.keys %}
        group_g{{ loop.index0 }},
        {% endfor %}
        {{ m.unpack_basis(k, dialect) }}
        {% for list, length in lists.items() %}
        {{ m.unpack(list, length) }}
        {% endfor %}
        {% for scalar in scalars %}
        {{ scalar }},
        {% endfor %}
        gid
    FROM {{ groups }}
),

deviations AS (
    SELECT
        *
        {% for j in range(k) %}
        , {{ m.tame("z%d - center_%d" % (j, j), dialect) }} AS d{{ j }}
        {% endfor %}
    FROM observations
    JOIN bases ON {{ m.same_keys(design.keys, nullable, dialect) }}
    WHERE usable
    {% if part %}
        AND {{ "NOT" if part == "training" }} {{ "coalesce(z%d > cutoff, false)" % k if "cutoff" in scalars else "held" }}
    {% endif %}
    {% if dialect == "duckdb" and design.keys %}
    -- Otherwise DuckDB copies every later step into each aggregate, and takes minutes to plan a wide model.
    OFFSET 0
    {% endif %}
),

coordinates AS (
    SELECT
        *
        {% for j in range(k) %}
        , {{ m.flush(m.coordinate(j, k, dialect), dialect, 100) }} AS u{{ j }}
        {% endfor %}
    FROM deviations
)
