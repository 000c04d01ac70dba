-- In: the rows of some groups. Out: their moments in each group's own basis, where no digits are lost to
-- offsets or collinearity.
{% from "fit/_sums.sql" import moments_or_rows with context %}
{% include "fit/_coordinates.sql" %}

{{ moments_or_rows("coordinates", "u", k, w) }}
