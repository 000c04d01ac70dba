-- In: the source's rows, or the first few. Out: one row, with an example for each of these integer columns
-- whose every value could be a date written as YYYYMMDD, and NULL for the others.
SELECT
    {% for c in columns %}
    CASE WHEN count({{ c }}) = count(CASE
        WHEN {{ c }} BETWEEN 19000101 AND 21001231 AND {{ c }} % 10000 BETWEEN 101 AND 1231 AND {{ c }} % 100 BETWEEN 1 AND 31
        THEN 1
    END) THEN min({{ c }}) END AS {{ c }}{{ "," if not loop.last }}
    {% endfor %}
FROM (
    SELECT * FROM (
{{ source }}
    ) AS r2pipe_source
    {{ "LIMIT %d" % first if first }}
) AS examined
