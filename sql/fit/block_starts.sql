-- In: the rows that have a time. Out: the first time of each block of consecutive times in each group.
-- T distinct times make ⌊0.4·T^⅔⌋ + 1 blocks, at least 5 and at most 12: longer blocks allow for errors that
-- last longer, and more of them give a narrower interval.
{% include "fit/_deviations.sql" %},

times AS (SELECT DISTINCT gid, t FROM deviations WHERE t IS NOT NULL),

sizes AS (
    SELECT
        gid,
        max(t) AS last_time,
        CAST(count(*) AS DOUBLE) AS n_times,
        least(count(*), 12, greatest(5, floor(0.4 * exp(ln(CAST(count(*) AS DOUBLE)) / 1.5) + 1.000000001))) AS n_blocks
    FROM times
    GROUP BY gid
),

ranked AS (SELECT gid, t, row_number() OVER (PARTITION BY gid ORDER BY t) - 1 AS n_earlier FROM times)

SELECT gid, floor(n_earlier * n_blocks / n_times) AS block, t AS block_start, last_time
FROM ranked
JOIN sizes USING (gid)
WHERE floor(n_earlier * n_blocks / n_times) > floor((n_earlier - 1) * n_blocks / n_times)
