-- In: new rows, the model's table of one row for each group, and with absorbed effects one for each level.
-- Out: every new row once, with its prediction and the guard's verdict, and if asked its residual.
-- Python, the CLI, DuckDB's macros and PostgreSQL's functions all run this query.
{% import "keys.sql" as key %}
{% import "score/lists.sql" as lists with context %}
{% import "macros.sql" as m %}
{% import "terms/lags.sql" as lags %}
{% import "score/ranges.sql" as ranges with context %}
{% import "score/wording.sql" as say with context %}
{% from "score/lists.sql" import at with context %}
{% set y = design.predictors | length %}
{% set n_numeric = design.numeric | length %}
{# Whether the guard needs coordinates of its own, and the prefix of the basis that they are in. #}
{% set own_coordinates = design.spec.margin or guard.with_strays %}
{% set usual = "usual_" if guard.with_strays else "" %}
WITH {% include "score/_input.sql" %},

{% if job.has_lags %}
{{ lags.steps(design, job.terms, "r2pipe_checked") }},
{% endif %}

-- g are the keys, and z the terms with the outcome last.
terms AS (
    SELECT
        {{ key.of_row(job.keys_and_level) }}
        {% for term in job.terms %}
        {{ term.sql }} AS z{{ loop.index0 }},
        {% endfor %}
        {% if design.weight %}
        CASE
            WHEN {% for column in design.weight.columns %}{{ column.alias }} IS NOT NULL{{ " AND " if not loop.last }}{% endfor %}

            THEN {{ dialect.overflow_safe(design.weight.sql, 50) }}
        END AS own_weight,
        {% endif %}
        *
    FROM {{ "r2pipe_lagged" if job.has_lags else "r2pipe_checked" }}
    {{ dialect.fence }}
),

{% include "score/_model.sql" %},

-- d is the row's distance from the center of its group, or from the mean of its absorbed level.
{% macro centered(value, j, center="center") %}
{% set origin = [at("center", j), at("level_remainder", j)] if design.absorb else [at(center, j)] %}
{{ dialect.overflow_safe(([value] + origin) | join(" - ")) }}
{%- endmacro %}
deviations AS (
    SELECT
        {% call(j) lists.pack("d", y) %}{{ centered("z%d" % j, j) }}{% endcall %}
        {% if own_coordinates %}
        -- The leverage test takes the row clamped to the fitted ranges, so that it leaves a margin alone.
        {% call(j) lists.pack("clamped", y) %}{{ centered("least(greatest(z%d, %s), %s)" % (j, at("low", j), at("high", j)), j, usual ~ "center") }}{% endcall %}
        {% endif %}
        *
    FROM terms
    LEFT JOIN models ON {{ key.same(design.keys, guard.nullable, dialect) }}
    {% if design.absorb %}
    LEFT JOIN levels ON {{ key.same(job.keys_and_level, guard.nullable + [false], dialect, "level_") }}
    {% endif %}
    {{ dialect.fence }}
),

-- u = factor · d - remainder has uncorrelated entries. The outcome's entry is the residual, so the
-- prediction is the outcome that makes it 0.
coordinates AS (
    SELECT
        {% for j in range(y) %}
        {{ at("d", j) }} + {{ lists.dot("factor", j, "d") }} - {{ at("remainder", j) }} AS u{{ j }},
        {% endfor %}
        {% for j in range(y) if own_coordinates %}
        {{ at("clamped", j) }} + {{ lists.dot(usual ~ "factor", j, "clamped") }} - {{ at(usual ~ "remainder", j) }} AS clamped_u{{ j }},
        {% endfor %}
        {{ at("center", y) }} + (
            {{ at("level_remainder", y) ~ " + " if design.absorb }}{{ at("remainder", y) }} - {{ lists.dot("factor", y, "d") }}
        ) AS estimate,
        *
    FROM deviations
    {{ dialect.fence }}
),

{% macro squared_length(scale, u) %}
{% for j in range(y) %}
{% set entry = dialect.overflow_safe("%s * %s%d" % (at(scale, j), u, j)) %}
({{ entry }}) * ({{ entry }}){{ " + " if not loop.last }}
{%- endfor %}
{% endmacro %}
measured AS (
    SELECT
        -- The leverage that the row would have at weight 1.
        {{ "level_leverage" if design.absorb else "base_leverage" }} + {{ squared_length("scale", "u") }} AS unit_leverage,
        -- What the guard limits. It is the same however few rows the absorbed level has.
        {{ usual }}base_leverage + {{ squared_length(usual ~ "scale", "clamped_u" if own_coordinates else "u") }} AS distance,
        inexact_label IS NULL AND coalesce({{ dialect.all_finite(range(n_numeric) | prefixed("z")) }}, false)
            {% for label in job.classes %}
            AND {{ m.is_present(label) }}
            {% endfor %}
            AS complete,
        {% for j in range(n_numeric) %}
        {{ ranges.is_outside(j) }} OR
        {% endfor %}
        false AS outside,
        {% for j in guard.with_strays %}
        {{ ranges.is_stray(j) }} OR
        {% endfor %}
        false AS stray,
        -- The first category, or else the absorbed effect, whose level this group has not seen.
        coalesce(
            {% for category, first_level in categories %}
            {% set position = loop.index0 %}
            CASE {{ category.sql }}
                {% for level in category.levels %}
                WHEN {{ level.literal }} THEN CASE WHEN {{ at("seen", first_level + loop.index0) }} = 0 THEN {{ position }} END
                {% endfor %}
                ELSE {{ position }}
            END,
            {% endfor %}
            {% if design.absorb %}
            CASE WHEN level_leverage IS NULL THEN {{ design.categories | length }} END,
            {% endif %}
            CAST(NULL AS INTEGER)
        ) AS unseen,
        -- The first term that followed from the others in the fitted rows, and does not in this row.
        coalesce(
            {% for j in guard.aliased %}
            CASE WHEN {{ at("scale", j) }} = 0 AND abs(u{{ j }}) > {{ at("alias_tolerance", j) }} THEN {{ j }} END,
            {% endfor %}
            CAST(NULL AS INTEGER)
        ) AS broken,
        *
    FROM coordinates
    {{ dialect.fence }}
),

judged AS (
    SELECT
        CASE
            WHEN inexact_label IS NOT NULL THEN 'invalid_input'
            WHEN fitted IS NULL THEN 'unknown_group'
            WHEN NOT fitted THEN 'unfitted_group'
            WHEN NOT complete THEN 'invalid_input'
            WHEN outside OR unseen IS NOT NULL THEN 'out_of_range'
            WHEN broken IS NOT NULL THEN 'unusual_combination'
            -- Stray and isolated training rows do not count toward the limit. Their distance identifies the latter.
            WHEN distance > leverage_limit AND NOT stray
                {% for i in range(guard.n_isolated) %}
                AND NOT coalesce(abs(distance - {{ at("isolated", i) }}) < distance / 1000000, false)
                {% endfor %}
                THEN 'unusual_combination'
            ELSE 'ok'
        END AS status,
        -- The fit says nothing of a level that it has not seen, or of a term that it could not estimate.
        fitted AND complete AND unseen IS NULL AND broken IS NULL
            AND isfinite(estimate) AND isfinite(unit_leverage) AS computable,
        {% if design.weight %}
        CASE WHEN own_weight IS NULL THEN mean_weight WHEN own_weight > 0 AND isfinite(own_weight) THEN own_weight END AS weight,
        {% else %}
        mean_weight AS weight,
        {% endif %}
        *
    FROM measured
    {{ dialect.fence }}
),

predicted AS (
    SELECT
        CASE WHEN computable AND (status = 'ok' OR {{ mode }} = 'flag') THEN estimate END AS prediction,
        -- The standard error of the prediction, in sigmas.
        sqrt(1 / weight + CASE WHEN computable THEN unit_leverage END) AS spread,
        {% include "score/_reason.sql" %} AS reason,
        *
    FROM judged
    {{ dialect.fence }}
)

SELECT
    {{ passed }},
    prediction AS pred,
    prediction - half_width * spread AS pred_low,
    prediction + half_width * spread AS pred_high,
    {% if design.outcome.form == "log" %}
    {% for name, shift in [("", "+ ln(smearing)"), ("_low", "- half_width * spread"), ("_high", "+ half_width * spread")] %}
    CASE WHEN prediction {{ shift }} < 709 THEN try(exp(prediction {{ shift }})) END AS pred_original{{ name }},
    {% endfor %}
    {% endif %}
    status AS pred_status,
    reason AS pred_reason,
    CASE WHEN computable THEN unit_leverage * mean_weight END AS pred_leverage,
    {{ guard.run_id | text if guard.run_id else "(SELECT max(run_id) FROM %s)" % tables.model }} AS pred_run_id
    {% if job.residuals %}
    {% set residual = "CASE WHEN isfinite(z%d) THEN z%d - prediction END" % (y, y) %}
    , {{ residual }} AS residual,
    {{ residual }} / nullif(sigma * spread, 0) AS residual_z,
    -- A perfect fit's interval has no width, and round-off alone must not put a row outside it.
    abs({{ residual }}) > CASE WHEN half_width = 0 THEN {{ at("alias_tolerance", y) }} ELSE half_width * spread END AS outside_interval
    {% endif %}
FROM predicted
WHERE CASE
    WHEN {{ mode }} = 'error' AND status <> 'ok' THEN error(concat(
        'r2pipe refused a row (', status, '): ', reason
        {% if design.keys %}
        , CASE WHEN fitted THEN concat(', for ', {{ say.group() }}) ELSE '' END
        {% endif %}
    ))
    ELSE true
END
