-- In: the usable rows. Out: the levels of one category. One more than the limit is enough to refuse it.
{% include "fit/_observations.sql" %}


SELECT DISTINCT {{ category.sql }} AS category_level
FROM observations
WHERE usable
LIMIT {{ limit }}
