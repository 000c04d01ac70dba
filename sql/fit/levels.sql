-- The levels of one categorical column among the usable rows. One more than the limit is enough to refuse.
{% include "fit/_observations.sql" %}


SELECT DISTINCT {{ category.sql }} AS category_level
FROM observations
WHERE usable
LIMIT {{ limit }}
