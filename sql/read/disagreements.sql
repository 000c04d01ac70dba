-- The values of a text column that two formats read differently.
{% import "read/formats.sql" as formats %}
SELECT v
FROM {{ values }}
WHERE {{ formats[rivals[0]]("v") }} <> {{ formats[rivals[1]]("v") }}
