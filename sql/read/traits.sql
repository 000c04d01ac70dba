{#- Tests of a value `v`, by which a column's format is chosen. -#}
{% import "read/formats.sql" as formats %}
{% import "read/cells.sql" as cells %}

{% macro is_any() %}true{% endmacro %}
{% macro is_misfit(format) %}{{ cells.value("v", format) }} IS NULL{% endmacro %}
{% macro is_read_two_ways(one, other) %}{{ formats[one]("v") }} <> {{ formats[other]("v") }}{% endmacro %}

{% macro has_point() %}contains(v, '.') AND TRY_CAST(v AS DOUBLE) IS NOT NULL{% endmacro %}
{% macro is_dressed() %}TRY_CAST(v AS DOUBLE) IS NULL{% endmacro %}
{#- A code such as 007, or an id too long for any number type. -#}
{% macro is_code() %}regexp_full_match(v, '0\d+|\d{19,}'){% endmacro %}
{#- A double holds only 15 digits for certain. -#}
{% macro is_long_id() %}regexp_full_match(v, '-?\d{16,}'){% endmacro %}

{#- A key such as 1.2.10 or 2026-01 is not a date unless it has a whole year, month and day. -#}
{% macro is_no_whole_date() %}NOT regexp_matches(v, '\d{4}') OR NOT regexp_matches(v, '\w\W+\w+\W+\w'){% endmacro %}
{% macro is_date_like(pattern) %}regexp_matches(v, {{ pattern | text }}){% endmacro %}
{% macro has_time(format) %}{{ cells.value("v", format) }} <> CAST({{ cells.value("v", format) }} AS DATE){% endmacro %}
{% macro is_dotted_month() %}regexp_full_match(v, '(0?[1-9]|1[0-2])\.(1[89]|20)\d\d'){% endmacro %}
{% macro has_leading_zero() %}regexp_matches(v, '^0\d'){% endmacro %}
{% macro is_compact_date() %}{{ formats.compact("v") }} IS NOT NULL{% endmacro %}

{% macro is_na() %}v = 'NA'{% endmacro %}
{% macro is_no_country_code() %}NOT regexp_full_match(v, '[A-Z]{2}'){% endmacro %}
{% macro is_no_acronym() %}NOT regexp_matches(v, '^[A-Z]{2}[^a-z]*$'){% endmacro %}
