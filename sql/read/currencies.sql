-- The currencies that a text column of numbers is written in.
{% import "read/formats.sql" as formats %}
SELECT DISTINCT {{ formats.currency_of("v") }} AS currency
FROM {{ values }}
WHERE currency IS NOT NULL
ORDER BY currency
