-- The values of a text column that a format cannot read.
{% import "read/formats.sql" as formats %}
SELECT v
FROM {{ values }}
WHERE {{ formats[format]("v") }} IS NULL
    AND {{ "NOT " ~ formats.is_missing("v") if markers else "v IS NOT NULL" }}
