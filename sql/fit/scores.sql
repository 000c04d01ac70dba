-- In: the rows of the fitted groups. Out: the middle of each group's sandwich estimator.
{% from "fit/_sums.sql" import moments_or_rows with context %}
{% include "checks/_left_out.sql" %}

{{ moments_or_rows("left_out", "v", n_terms, w ~ ("loo_square * " if sandwich == "hc3" else "square * ")) }}
