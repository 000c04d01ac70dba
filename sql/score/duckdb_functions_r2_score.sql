-- In: actual and predicted values. Out: 1 - SS_res / SS_tot on complete pairs.
-- covar_pop works around a running mean, so it survives a large offset.
{% set a, p = "CAST(actual AS DOUBLE)", "CAST(predicted AS DOUBLE)" %}
{% set complete = "FILTER (WHERE isfinite(%s) AND isfinite(%s))" % (a, p) %}
{% set high, low = "max(%s) %s" % (a, complete), "min(%s) %s" % (a, complete) %}
{% set unexplained = "avg((%s - %s) * (%s - %s)) %s / covar_pop(%s, %s) %s" % (a, p, a, p, complete, a, a, complete) %}
CREATE OR REPLACE MACRO {{ name }}(actual, predicted) AS
CASE
    WHEN {{ high }} - {{ low }} > 2 * {{ precision | double }} * greatest(abs({{ high }}), abs({{ low }}))
        AND isfinite(covar_pop({{ a }}, {{ a }}) {{ complete }}) AND isfinite({{ unexplained }})
    THEN 1 - {{ unexplained }}
END;
COMMENT ON MACRO {{ name }} IS {{ comment | text }};
