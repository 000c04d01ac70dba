-- In: actual and predicted values. Out: 1 - SS_res / SS_tot on complete pairs.
-- The sums are the count, the running mean, SS_tot, SS_res, and the least and greatest actual value.
-- PostgreSQL raises when a square overflows or underflows, so a huge value voids them and a tiny one is 0.
CREATE OR REPLACE FUNCTION {{ step }}(sums float8[], actual float8, predicted float8) RETURNS float8[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    n float8 := sums[1] + 1;
    deviation float8;
    miss float8;
BEGIN
    IF greatest(abs(actual), abs(predicted)) >= 'Infinity' THEN
        RETURN sums;
    ELSIF greatest(abs(actual), abs(predicted)) > 1e140 THEN
        RETURN NULL;
    END IF;
    deviation := CASE WHEN abs(actual - sums[2]) > 1e-140 THEN actual - sums[2] ELSE 0 END;
    miss := CASE WHEN abs(actual - predicted) > 1e-140 THEN actual - predicted ELSE 0 END;
    RETURN ARRAY[
        n, sums[2] + deviation / n, sums[3] + deviation * deviation * (n - 1) / n, sums[4] + miss * miss,
        least(sums[5], actual), greatest(sums[6], actual)
    ];
END
$$;

CREATE OR REPLACE FUNCTION {{ final }}(sums float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT 1 - sums[4] / sums[3]
    WHERE sums[3] > 0 AND (sums[6] - sums[5]) / (2 * {{ precision }}) > greatest(abs(sums[5]), abs(sums[6]))
$$;

CREATE OR REPLACE AGGREGATE {{ name }}(actual float8, predicted float8) (
    STYPE = float8[], INITCOND = '{0, 0, 0, 0, Infinity, -Infinity}', SFUNC = {{ step }}, FINALFUNC = {{ final }}
);
COMMENT ON AGGREGATE {{ name }}(float8, float8) IS {{ comment | text }};
