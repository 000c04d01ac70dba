-- In: a table of text. Out: what the search for totals needs of each row: its numbers under either decimal
-- mark, how many cells it fills, and whether one of them says total.
{% import "read/cells.sql" as cells with context %}
{% import "read/formats.sql" as formats %}
WITH tidied AS (
    SELECT rowid AS id, file, list_transform([v{{ columns | join(", v", "position") }}], lambda raw: {{ cells.tidied("raw") }}) AS cells
    FROM {{ text }}
)

SELECT
    id,
    file,
    list_transform(cells, lambda v: {{ formats.point("v") }}) AS point,
    list_transform(cells, lambda v: {{ formats.comma("v") }}) AS comma,
    list_count(cells) AS filled,
    coalesce(regexp_matches(array_to_string(cells, ' '), '(?i)total|\bsum\b|summe\b|gesamt|ergebnis'), false) AS labelled
FROM tidied
