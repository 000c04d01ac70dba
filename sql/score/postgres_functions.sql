{#- Stores the scoring query as functions, in PostgreSQL's own SQL. #}
{% for function in functions %}
-- In: a NULL of a table's or view's row type, as NULL::plans. Out: each of its rows as `input_row`, scored.
-- The result has the same type for every model, so replacing the function never disturbs a view on it.
-- It runs with the caller's rights, and only the catalog's own quoting of a name enters its query.
CREATE OR REPLACE FUNCTION {{ function.name }}(new_rows anyelement, on_extrapolation text DEFAULT 'null')
RETURNS TABLE (
    input_row anyelement,
    pred float8, pred_low float8, pred_high float8,
    pred_original float8, pred_original_low float8, pred_original_high float8,
    pred_status text, pred_reason text, pred_leverage float8, pred_run_id text
    {{ ", residual float8, residual_z float8, outside_interval boolean" if function.job.residuals }}
)
LANGUAGE plpgsql STABLE
SET standard_conforming_strings = on
SET DateStyle = ISO
SET extra_float_digits = 3
SET jit = off
AS {% filter text %}
DECLARE
    relation regclass := (SELECT nullif(typrelid, 0) FROM pg_type WHERE oid = pg_typeof(new_rows));
BEGIN
    IF relation IS NULL THEN
        RAISE 'r2pipe: name a table or view by a NULL of its row type, as in NULL::public.plans, not %', pg_typeof(new_rows);
    END IF;
    {% if refusal %}
    RAISE 'r2pipe: %', {{ refusal | text }};
    {% else %}
    {# A function's text, unlike a table's rows, is not part of a reader's snapshot, so it must suit other runs. #}
    {% set query = function.query(
        whole_guard, tables=tables, relation=placeholder ~ "_rows", mode=placeholder ~ "_mode", passed="input_row"
    ) %}
    RETURN QUERY EXECUTE replace(
        {% filter text %}
        SELECT
            input_row, pred, pred_low, pred_high,
            {% if "pred_original" in function.job.outputs %}
            pred_original, pred_original_low, pred_original_high,
            {% else %}
            NULL::float8, NULL::float8, NULL::float8,
            {% endif %}
            pred_status, pred_reason, pred_leverage, pred_run_id
            {{ ", residual, residual_z, outside_interval" if function.job.residuals }}
        FROM ({{ query | replace(placeholder ~ "_mode", "$1") }}) AS scored
        {% endfilter %},
        '{{ placeholder }}_rows', relation::text
    ) USING on_extrapolation;
    {% endif %}
-- The query has no way to raise but a cast that fails, so its message is taken out of that error.
EXCEPTION WHEN invalid_text_representation THEN
    RAISE '%', coalesce(substring(SQLERRM FROM '(r2pipe.*).$'), SQLERRM) USING ERRCODE = 'data_exception';
END
{% endfilter %};
COMMENT ON FUNCTION {{ function.name }}(anyelement, text) IS {{ function.comment | text }};
{% endfor %}
