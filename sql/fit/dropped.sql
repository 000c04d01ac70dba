-- The rows that the first pass left out. It runs only when there are some.
{% set by %}{% for key in design.keys %}g{{ loop.index0 }}, {% endfor %}{% endset %}
{% include "fit/_observations.sql" %}


SELECT {{ by }}count(*) AS n_dropped{{ ", min(w) AS lightest" if design.weight }}
FROM observations
WHERE NOT coalesce(usable, false)
{% if design.keys %}
GROUP BY {{ by[:-2] }}
{% endif %}
