-- In: the usable rows of a wide model. Out: the columns of each that any pass may read, for NumPy to work on.
-- In place of a category's dummies comes the number of the row's level.
{% include "fit/_deviations.sql" %}

SELECT
    {% for name, term in measured.items() if term.form != "dummy" %}{{ name }}, {% endfor %}
    {% for category in design.categories %}coalesce(number{{ loop.index0 }}, -1) AS category{{ loop.index0 }}, {% endfor %}
    COLUMNS('^(gid|d[0-9]+|w|held|cluster|level|base_leverage|mean_time)$')
FROM deviations
{% for category in design.categories %}
LEFT JOIN (
    VALUES {% for level in category.levels %}({{ level.literal }}, CAST({{ loop.index0 }} AS SMALLINT)){{ ", " if not loop.last }}{% endfor %}
) AS levels{{ loop.index0 }} (label{{ loop.index0 }}, number{{ loop.index0 }}) ON {{ category.sql }} = label{{ loop.index0 }}
{% endfor %}
