-- In: every row. Out: roughly how many groups there are, to refuse early a job that cannot fit in memory.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %}

SELECT {{ key.count_distinct(keys) }}
FROM observations
