{#- The ways that people write values. Each macro gives the value of the text `v`, or NULL if it is not
    written that way. None of them rounds. -#}

{% macro trimmed(v) %}
(CASE WHEN {{ v }} LIKE ' %' OR {{ v }} LIKE '% ' THEN nullif(trim({{ v }}), '') ELSE {{ v }} END)
{%- endmacro %}

{% macro is_missing(v) %}
lower(coalesce({{ v }}, '')) IN (
    '', 'na', 'n/a', 'n.a.', '<na>', 'nan', 'nat', 'null', 'none', 'nil', 'missing', '\n', '-', '--', '–', '—', '.', '?',
    '#n/a', '#div/0!', '#value!', '#num!', '#ref!', '#name?', '#null!'
)
{%- endmacro %}

{#- Text, less the quote that r2pipe's own output puts before a would-be formula. -#}
{% macro text(v, quoted_formula) %}
CASE WHEN {{ v }} LIKE '''%' THEN regexp_replace({{ v }}, {{ quoted_formula | text }}, '\1') ELSE {{ v }} END
{%- endmacro %}

{% macro integer(v) %}
CASE WHEN CAST(TRY_CAST({{ v }} AS BIGINT) AS VARCHAR) = {{ v }} THEN TRY_CAST({{ v }} AS BIGINT) END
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
