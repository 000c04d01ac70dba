-- Roughly how many groups there are, to refuse a job that cannot fit in memory before it starts.
{% include "fit/_observations.sql" %}


SELECT approx_count_distinct(hash({% for key in design.keys %}g{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %}))
FROM observations
