-- In: the source's rows, whose time is text. Out: the longest value's length, and a value that is not ISO 8601.
SELECT
    max(length({{ text }})) AS longest,
    min(CASE WHEN NOT regexp_matches({{ text }}, {{ pattern | text }}) THEN {{ text }} END) AS misfit
FROM (
{{ source }}
) AS r2pipe_source
