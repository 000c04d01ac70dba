{#- Why the scoring query refuses a row: the first cause, in the order of the statuses. #}
{% import "macros.sql" as m %}
{% import "score/ranges.sql" as ranges with context %}
{% import "score/wording.sql" as say with context %}
{% from "score/lists.sql" import at with context %}
CASE
    WHEN status = 'ok' THEN NULL
    WHEN inexact_label IS NOT NULL
        THEN concat(inexact_label, ' is too large to match between a float and an exact type. Give it the type that it was fitted with')
    WHEN fitted IS NULL THEN concat('no model for ', {{ say.group() }})
    WHEN NOT fitted THEN concat({{ say.group() }}, ' was not fitted; the summary says why')
    {% for term in design.numeric %}
    WHEN NOT coalesce(isfinite(z{{ loop.index0 }}), false) THEN concat({{ term.name | text }}, coalesce(
        {% for lag in term.lags | unique(attribute="periods") %}
        CASE
            WHEN tick IS NULL THEN {{ " needs a %s that is on the fitted calendar" | format(design.time.name) | text }}
            WHEN NOT has_lag{{ lag.periods }} THEN {{ " needs the row %s earlier, which the new rows lack" | format("1 period" if lag.periods == 1 else "%d periods" % lag.periods) | text }}
        END,
        {% endfor %}
        ' is missing or not finite'
    ))
    {% endfor %}
    {% for label in job.classes %}
    WHEN NOT {{ m.is_present(label) }} THEN {{ (label.name ~ " is missing") | text }}
    {% endfor %}
    {% for label in job.classes %}
    WHEN unseen = {{ loop.index0 }} THEN {{ say.unseen(label) }}
    {% endfor %}
    {% for term in design.numeric %}
    {% set j = loop.index0 %}
    WHEN {{ ranges.is_outside(j) }} THEN concat(
        {{ (term.name ~ " = ") | text }}, {{ say.shown("z%d" % j, term) }},
        CASE WHEN z{{ j }} < {{ at("guard_low", j) }} THEN ' is below' ELSE ' is above' END,
        ' the fitted range ', {{ say.fitted_range(j, term) }}
        {% if design.spec.margin %}
        , CASE WHEN {{ at("guard_high", j) }} - {{ at("high", j) }} > abs({{ at("high", j) }}) / 1000000 THEN ' and its margin' ELSE '' END
        {% endif %}
        {% for position, raw in inputs_behind(term) %}
        , {{ (" (" ~ raw.name ~ " = ") | text }}, {{ say.shown(raw.sql, raw) }}, ', fitted ', {{ say.fitted_range(position, raw) }}, ')'
        {% endfor %}
        {% if j in guard.with_strays %}
        , CASE WHEN has_strays THEN ', which leaves out stray values' ELSE '' END
        {% endif %}
    )
    {% endfor %}
    {% for j in guard.aliased %}
    WHEN broken = {{ j }} THEN {{ ("in the fitted rows " ~ design.predictors[j].name ~ " was constant or followed from the other terms, and here it does not") | text }}
    {% endfor %}
    ELSE concat(
        'each term is in range, but together they are far from all the fitted rows: leverage ',
        printf('%.3g', distance * mean_weight), ' is above ', printf('%.3g', leverage_limit * mean_weight)
    )
END
