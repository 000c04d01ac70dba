-- In: a query and some of its numeric columns. Out: those with a value that a double may round, which takes
-- more than 15 digits, and the most digits that each has before and after the point.
SELECT
    name,
    max(length(CAST(trunc(abs(value)) AS TEXT))) AS whole,
    coalesce(max(min_scale(value)), 0) AS scale
FROM ({{ select }}) AS source,
    LATERAL (
        VALUES {% for name in names %}({{ name | text }}, source.{{ name | name }}){{ ", " if not loop.last }}{% endfor %}

    ) AS numbers (name, value)
GROUP BY name
HAVING bool_or(abs(value) >= power(10.0, 15 - min_scale(value)))
