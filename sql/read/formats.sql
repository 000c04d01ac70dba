{#- The ways that people write values. Each format's macro gives the value of the text `v`, or NULL if it is
    not written that way. None of them rounds. -#}

{#- A date in the user's own pattern, such as %Y%m%d. -#}
{% macro patterned(v, pattern) %}
{% set parsed = "CAST(try_strptime(%s, %s) AS TIMESTAMP)" % (v, pattern | text) %}
{#- Without marks between its parts, 2024121 could be in January or December. -#}
CASE WHEN NOT regexp_full_match({{ v }}, '\d+') OR strftime({{ parsed }}, {{ pattern | text }}) = {{ v }} THEN {{ parsed }} END
{%- endmacro %}

{% macro integer(v) %}
CASE WHEN CAST(TRY_CAST({{ v }} AS BIGINT) AS VARCHAR) = {{ v }} THEN TRY_CAST({{ v }} AS BIGINT) END
{%- endmacro %}

{#- An integer that may end in .0, which is how pandas writes a column that has a gap. -#}
{% macro whole(v) %}
coalesce({{ integer(v) }}, CASE WHEN {{ v }} LIKE '%.0' THEN {{ integer(v ~ "[:-3]") }} END)
{%- endmacro %}

{% macro exact_number(v) %}
CASE WHEN CAST(TRY_CAST({{ v }} AS DOUBLE) AS VARCHAR) IN ({{ v }}, {{ v }} || '.0') THEN TRY_CAST({{ v }} AS DOUBLE) END
{%- endmacro %}

{% macro boolean(v) %}
CASE lower({{ v }}) WHEN 'true' THEN true WHEN 'false' THEN false END
{%- endmacro %}

{% macro iso_date(v) %}
CASE WHEN {{ v }} LIKE '____-__-__' THEN TRY_CAST({{ v }} AS DATE) END
{%- endmacro %}

{% set currency = "(?:[A-Z]{0,2}\\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)" %}
{% macro currency_of(v) %}
CASE WHEN TRY_CAST({{ v }} AS DOUBLE) IS NULL THEN nullif(regexp_extract({{ v }}, '%|{{ currency }}'), '') END
{%- endmacro %}

{#- A number with a currency, grouped digits, a percent sign, or a minus as accountants write it. -#}
{% macro dressed(v, mark, grouping) %}
{% set space = "[ \\x{A0}\\x{202F}]" %}
{% set group = "[%s \\x{A0}\\x{202F}''’]" % grouping %}
{% set whole = "(?:[1-9]\\d{0,2}(?:%s\\d{3})+|[1-9]\\d?(?:,\\d\\d)+%s\\d{3}|\\d+)" % (group, "," if grouping == "," else "$^") %}
{% set digits = "(?:%s(?:[%s]\\d*)?|[%s]\\d+)" % (whole, mark, mark) %}
{% set amount = "(?:%s%s*)?%s(?:%s*(?:%s|%%))?" % (currency, space, digits, space, currency) %}
CASE WHEN regexp_full_match({{ v }}, '[-−+]?{{ amount }}|{{ amount }}-|(?:{{ currency }}{{ space }}*)?(?:\({{ amount }}\)|[-−]{{ amount }})') THEN
    CAST(
        CASE WHEN regexp_matches({{ v }}, '[-−(]') THEN '-' ELSE '' END
        || replace(regexp_replace({{ v }}, '[^\d{{ mark }}]', '', 'g'), ',', '.')
        || CASE WHEN contains({{ v }}, '%') THEN 'e-2' ELSE '' END
        AS DOUBLE
    )
END
{%- endmacro %}

{% macro plain(v) %}TRY_CAST({{ v }} AS DOUBLE){% endmacro %}

{% macro point(v) %}
coalesce(TRY_CAST({{ v }} AS DOUBLE), {{ dressed(v, ".", ",") }})
{%- endmacro %}

{% macro comma(v) %}
coalesce(CASE WHEN NOT contains({{ v }}, '.') THEN TRY_CAST(replace({{ v }}, ',', '.') AS DOUBLE) END, {{ dressed(v, ",", ".") }})
{%- endmacro %}

{#- Any of these dates, with or without a time. %Y takes two digits too, so %y must come before it. -#}
{% macro any_of(v, dates) %}
try_strptime({{ v }}, [
    {%- for time in ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"] %}
    {%- for date in dates %}'{{ date }}{{ time }}', {% endfor %}
    {%- endfor %}])
{%- endmacro %}

{#- Dates that read only one way. A time with an offset becomes UTC. -#}
{% macro spelled(v) %}
CASE
    WHEN regexp_matches({{ v }}, '^\d{4}-\d\d-\d\d([T ]\d\d:|$)') THEN CAST(TRY_CAST({{ v }} AS TIMESTAMPTZ) AS TIMESTAMP)
    WHEN regexp_matches({{ v }}, '^\d{4}[-/]\d\d$') THEN try_strptime({{ v }}, ['%Y-%m', '%Y/%m'])
    WHEN regexp_matches({{ v }}, '^\d{4}[-/.]\d\d?[-/.]') THEN {{ any_of(v, ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"]) }}
    WHEN regexp_matches({{ v }}, '^\d\d?\.\d\d?\.\d{4}') THEN {{ any_of(v, ["%d.%m.%Y"]) }}
    WHEN regexp_matches({{ v }}, '^[A-Za-z]{3,}[- ]\d{4}$') THEN try_strptime({{ v }}, ['%b %Y', '%B %Y', '%b-%Y'])
    WHEN regexp_matches({{ v }}, '[A-Za-z]{3}.*\d\d') THEN {{ any_of(v, [
        "%d %b %y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y",
        "%A, %B %d, %Y", "%A, %d %B %Y", "%a, %d %b %Y"]) }}
END
{%- endmacro %}

{% macro ordered(v, first, second) %}
{% set dates = [] %}
{% for mark in "/-." %}{% for year in ["%y", "%Y"] %}{% set _ = dates.append([first, second, year] | join(mark)) %}{% endfor %}{% endfor %}
coalesce({{ spelled(v) }}, CASE WHEN regexp_matches({{ v }}, '^\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})( |$)') THEN {{ any_of(v, dates) }} END)
{%- endmacro %}

{% macro dmy(v) %}{{ ordered(v, "%d", "%m") }}{% endmacro %}
{% macro mdy(v) %}{{ ordered(v, "%m", "%d") }}{% endmacro %}

{#- A quarter, month or ISO week, as its first day: 2010Q1, Q1 2010, 2019M01, 01/2019, 01.2019, 2020-W37. -#}
{% macro period(v) %}
{% set year = "CAST(regexp_extract(%s, '\\d{4}') AS INTEGER)" % v %}
{% set number = "CAST(regexp_extract(regexp_replace(%s, '\\d{4}', ''), '\\d+') AS INTEGER)" % v %}
CASE
    WHEN regexp_full_match({{ v }}, '(?i)\d{4}[-/: ]?Q[1-4]|Q[1-4][-/ ]\d{4}') THEN make_date({{ year }}, 3 * {{ number }} - 2, 1)
    WHEN regexp_full_match({{ v }}, '(?i)\d{4}[- ]?M(0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])[-/.](1[89]|20)\d\d') THEN make_date({{ year }}, {{ number }}, 1)
    WHEN regexp_full_match({{ v }}, '(?i)\d{4}[- ]?W\d\d?') THEN
        CASE WHEN {{ number }} BETWEEN 1 AND week(make_date({{ year }}, 12, 28))
            THEN CAST(strptime(concat({{ year }}, '-', {{ number }}), '%G-%V') AS DATE) END
END
{%- endmacro %}

{#- 20241210, or 202412 for a month. -#}
{% macro compact(v) %}
CASE WHEN regexp_full_match({{ v }}, '(1[89]|20)\d\d(0[1-9]|1[0-2])(\d\d)?(\.0)?')
    THEN CAST(try_strptime(rpad(split_part({{ v }}, '.', 1), 8, '01'), '%Y%m%d') AS DATE) END
{%- endmacro %}

{#- Excel's count of days, to the second. Five digits cover 1927 to 2173, and cannot be taken for a year. -#}
{% macro serial(v) %}
CASE WHEN regexp_full_match({{ v }}, '\d{5}([.,]\d+)?')
    THEN TIMESTAMP '1899-12-30' + to_seconds(round(CAST(replace({{ v }}, ',', '.') AS DOUBLE) * {{ SECONDS_PER_DAY }})) END
{%- endmacro %}
