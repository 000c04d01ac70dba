{#- Values as a reason shows them: dates as dates, and numbers without their round-off. -#}
{% from "score/lists.sql" import at with context %}

{% macro shown(value, term) %}
{% if term.kind == "date" %}
try(CAST(DATE '1970-01-01' + CAST(floor({{ value }}) AS INTEGER) AS VARCHAR))
{%- elif term.kind == "timestamp" %}
try(CAST(epoch_ms(CAST(round({{ value }} * {{ 1000 * SECONDS_PER_DAY }}) AS BIGINT)) AS VARCHAR))
{%- else %}
printf('%.{{ 15 if term.form == "column" and term.precision < 1e-9 or term.kind == "integer" else 7 }}g', {{ value }})
{%- endif %}
{% endmacro %}

{% macro fitted_range(i, term) %}
{{ shown(at("low", i), term) }}, ' to ', {{ shown(at("high", i), term) }}
{%- endmacro %}

{% macro unseen(label) %}
concat({{ (label.name ~ " = ") | text }}, CAST({{ label.sql }} AS VARCHAR), ' was not seen in this group')
{%- endmacro %}

{% macro group() %}
{% for key in design.keys %}
{{ ((", " if not loop.first else "") ~ key.column.name ~ " = ") | text }}, coalesce(CAST({{ (design.keys | aliases)[loop.index0] }} AS VARCHAR), 'NULL'){{ ", " if not loop.last }}
{%- else %}'the only group'
{%- endfor %}
{% endmacro %}
