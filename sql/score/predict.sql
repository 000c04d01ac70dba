-- Every new row once, with its prediction and the guard's verdict. Python, the CLI and the macro all run this.
{% import "macros.sql" as m %}
{% import "score/wording.sql" as say %}
{% set y = k - 1 %}
{% set numeric = design.numeric %}
WITH r2pipe_input AS (
    SELECT
        {% for column in design.scoring_columns %}
        new_rows.{{ spelled.get(column.name, column.name) | name }} AS {{ column.alias }},
        {% endfor %}
        {{ "struct_pack(*COLUMNS(*))" if dialect == "duckdb" else "whole_row(new_rows)" }} AS input_row
    FROM {{ relation }} AS new_rows
    -- Errors are raised in WHERE, since an unused column would be pruned.
    WHERE CASE
        WHEN NOT coalesce({{ mode }} IN ('null', 'flag', 'error'), false)
            THEN error('r2pipe: on_extrapolation must be ''null'', ''flag'' or ''error''')
        {% for column, unsuitable, message in type_checks %}
        WHEN regexp_matches(lower(typeof(new_rows.{{ spelled.get(column.name, column.name) | name }})), {{ unsuitable | text }})
            THEN error({{ message | text }})
        {% endfor %}
        ELSE true
    END
),

terms AS (
    SELECT
        *
        {% for key in design.keys %}
        , {{ m.key_value(key.column) }} AS g{{ loop.index0 }}
        {% endfor %}
        {% for term in design.predictors %}
        , {{ term.sql }} AS z{{ loop.index0 }}
        {% endfor %}
    FROM r2pipe_input
    {% if dialect == "duckdb" %}
    WHERE CASE
        WHEN regexp_matches(lower(typeof(input_row)), '(^struct\(|, )({{ outputs | join("|") }}) ')
            THEN error('r2pipe: the new rows already have a column pred, pred_status or the like. Rename it first.')
        ELSE true
    END
    {% endif %}
),

models AS {{ m.once_per_group(dialect) }}(
    SELECT
        {% for key in design.keys %}
        g{{ loop.index0 }} AS group_g{{ loop.index0 }},
        {% endfor %}
        {{ m.unpack_basis(k, dialect) }}
        {{ m.unpack("scale", y) }}{{ m.unpack("slack", y) }}{{ m.unpack("lone", guard.lone_rows) }}
        {{ m.unpack("guard_low", numeric | length) }}{{ m.unpack("guard_high", numeric | length) }}
        {{ m.unpack("low", design.ranged | length) }}{{ m.unpack("high", design.ranged | length) }}
        {{ m.unpack("seen", design.categories | map(attribute="levels") | map("length") | sum) }}
        base_leverage, leverage_limit, mean_weight, half_width, smearing,
        fit_status = 'ok' AS fitted
    FROM {{ model }}
    {% if not guard.run_id %}
    WHERE CASE
        WHEN signature = {{ design.signature | text }} THEN true
        ELSE error(concat('r2pipe: run ', run_id, ' has other terms or levels than this query. Generate the query again.'))
    END
    {% endif %}
),

deviations AS (
    SELECT
        *
        {% for j in range(y) %}
        , {{ m.tame("z%d - center_%d" % (j, j), dialect) }} AS d{{ j }}
        {% endfor %}
    FROM terms
    LEFT JOIN models ON {{ m.same_keys(design.keys, guard.nullable, dialect) }}
),

coordinates AS (
    SELECT
        *
        {% for j in range(y) %}
        , {{ m.coordinate(j, k, dialect) }} AS u{{ j }}
        {% endfor %}
        , center_{{ y }} - ({{ m.earlier_part(y, k, dialect) }}) AS estimate
        {% if design.spec.margin %}
        -- The same for the row clamped to the fitted ranges, so that the leverage test leaves a margin alone.
        {% for j in range(y) %}
        , least(greatest(z{{ j }}, low_{{ j }}), high_{{ j }}) - center_{{ j }} AS clamped_d{{ j }}
        {% endfor %}
        {% endif %}
    FROM deviations
),

{% macro reach(coordinates) %}
base_leverage{% for u in coordinates %} + {{ m.square("scale_%d * %s" % (loop.index0, u), dialect) }}{% endfor %}
{% endmacro %}
{% set plain, clamped = [], [] %}
{% for j in range(y) %}
{% set _ = plain.append("u%d" % j), clamped.append("(%s)" % m.coordinate(j, k, dialect, "clamped_d")) %}
{% endfor %}
measured AS (
    SELECT
        *,
        {{ reach(plain) }} AS reach,
        {{ reach(clamped if design.spec.margin else plain) }} AS distance,
        {% if numeric %}coalesce({{ m.all_finite(range(numeric | length), dialect) }}, false) AND {% endif %}
        {% for category in design.categories %}{{ m.is_present(category) }} AND {% endfor %}true AS complete,
        {% set level = namespace(i=0) %}
        {% for category in design.categories %}
        CASE {{ category.sql }}
            {% for each in category.levels %}
            WHEN {{ each.literal }} THEN seen_{{ level.i }} = 0
            {% set level.i = level.i + 1 %}
            {% endfor %}
            ELSE true
        END AS unseen_{{ loop.index0 }},
        {% endfor %}
        {% for j in guard.aliased %}
        scale_{{ j }} = 0 AND abs(u{{ j }}) > slack_{{ j }} AS broken_{{ j }},
        {% endfor %}
        {% for term in numeric %}
        z{{ loop.index0 }} < guard_low_{{ loop.index0 }} OR z{{ loop.index0 }} > guard_high_{{ loop.index0 }}{{ " OR" if not loop.last }}
        {% else %}
        false
        {% endfor %}
        AS outside
    FROM coordinates
),

{% set unseen %}{% for category in design.categories %}unseen_{{ loop.index0 }} OR {% endfor %}false{% endset %}
{% set broken %}{% for j in guard.aliased %}broken_{{ j }} OR {% endfor %}false{% endset %}
judged AS (
    SELECT
        *,
        CASE
            WHEN fitted IS NULL THEN 'unknown_group'
            WHEN NOT fitted THEN 'unfitted_group'
            WHEN NOT complete THEN 'invalid_input'
            WHEN outside OR {{ unseen }} THEN 'out_of_range'
            WHEN {{ broken }} THEN 'unusual_combination'
            WHEN distance > leverage_limit
                {% for i in range(guard.lone_rows) %}
                AND NOT coalesce(abs(distance - lone_{{ i }}) < lone_{{ i }} / 1000000, false)
                {% endfor %}
                THEN 'unusual_combination'
            ELSE 'ok'
        END AS status,
        -- The fit says nothing of a category that it has not seen, or of a term that it could not estimate.
        fitted AND complete AND NOT ({{ unseen }} OR {{ broken }}) AND isfinite(estimate) AND isfinite(reach) AS computable
    FROM measured
),

predicted AS (
    SELECT
        *,
        CASE WHEN computable AND (status = 'ok' OR {{ mode }} = 'flag') THEN estimate END AS prediction,
        half_width * sqrt(1 / mean_weight + CASE WHEN computable THEN reach END) AS margin_of_error,
        CASE
            WHEN status = 'ok' THEN NULL
            WHEN fitted IS NULL THEN concat('no model for ', {{ say.group(design) }})
            WHEN NOT fitted THEN concat({{ say.group(design) }}, ' was not fitted; the summary says why')
            {% for term in numeric %}
            WHEN NOT coalesce(isfinite(z{{ loop.index0 }}), false) THEN {{ (term.name ~ " is missing or not finite") | text }}
            {% endfor %}
            {% for category in design.categories %}
            WHEN NOT {{ m.is_present(category) }} THEN {{ (category.name ~ " is missing") | text }}
            {% endfor %}
            {% for category in design.categories %}
            WHEN unseen_{{ loop.index0 }} THEN concat({{ (category.name ~ " = ") | text }}, CAST({{ category.sql }} AS VARCHAR), ' was not seen in this group')
            {% endfor %}
            {% for term in numeric %}
            {% set j = loop.index0 %}
            WHEN z{{ j }} < guard_low_{{ j }} OR z{{ j }} > guard_high_{{ j }} THEN concat(
                {{ (term.name ~ " = ") | text }}, {{ say.shown("z%d" % j, term) }},
                CASE WHEN z{{ j }} < guard_low_{{ j }} THEN ' is below' ELSE ' is above' END,
                ' the fitted range ', {{ say.fitted_range(j, term) }}
                {% if design.spec.margin %}
                , CASE WHEN guard_high_{{ j }} - high_{{ j }} > abs(high_{{ j }}) / 1000000 THEN ' and its margin' ELSE '' END
                {% endif %}
                {% for role, raw in design.ranged %}
                {% if term.form != "column" and raw.form == "column" and role in ("predictor", "input") and raw.columns[0] in term.columns %}
                , {{ (" (" ~ raw.name ~ " = ") | text }}, {{ say.shown(raw.sql, raw) }}, ', fitted ', {{ say.fitted_range(loop.index0, raw) }}, ')'
                {% endif %}
                {% endfor %}
            )
            {% endfor %}
            {% for j in guard.aliased %}
            WHEN broken_{{ j }} THEN {{ ("in the fitted rows " ~ design.predictors[j].name ~ " was constant or followed from the other terms, and here it does not") | text }}
            {% endfor %}
            ELSE concat(
                'each term is in range, but together they are far from all the fitted rows: leverage ',
                printf('%.3g', distance * mean_weight), ' is above ', printf('%.3g', leverage_limit * mean_weight)
            )
        END AS reason
    FROM judged
)

SELECT
    input_row.{{ carried | name if carried else "*" }},
    prediction AS pred,
    prediction - margin_of_error AS pred_low,
    prediction + margin_of_error AS pred_high,
    {% if design.outcome.form == "log" %}
    {% for value, name in [("prediction + ln(smearing)", ""), ("prediction - margin_of_error", "_low"), ("prediction + margin_of_error", "_high")] %}
    CASE WHEN {{ value }} < 709 THEN try(exp({{ value }})) END AS pred_original{{ name }},
    {% endfor %}
    {% endif %}
    status AS pred_status,
    reason AS pred_reason,
    CASE WHEN computable THEN reach * mean_weight END AS pred_leverage
    {% if not carried %}
    , {{ guard.run_id | text if guard.run_id else "(SELECT max(run_id) FROM %s)" % model }} AS pred_run_id
    {% endif %}
FROM predicted
WHERE CASE
    WHEN {{ mode }} = 'error' AND status <> 'ok' THEN error(concat(
        'r2pipe refused a row (', status, '): ', reason
        {% if design.keys %}
        , CASE WHEN fitted THEN concat(', for ', {{ say.group(design) }}) ELSE '' END
        {% endif %}
    ))
    ELSE true
END
