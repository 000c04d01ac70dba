"""Everything that is translated gives DuckDB's value on the other engines, and the rest is refused."""

import datetime as dt
import itertools
import math
import time
from decimal import Decimal

import duckdb
import polars as pl
import pytest
import sqlglot
from helpers import Backend, sales

import r2pipe
from r2pipe.engines import connect
from r2pipe.engines.dialects import POSTGRES, SPARK
from r2pipe.engines.translation import mark_condition, supported
from r2pipe.settings import Resources
from r2pipe.templates import quote_name
from r2pipe.terms import expressions
from r2pipe.terms.rewriting import to_sql

INF, NAN = math.inf, math.nan
DOUBLES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    0.5,
    2.5,
    -2.5,
    3.5,
    2.675,
    1000.0,
    -8.0,
    1e-9,
    1e17,
    INF,
    -INF,
    NAN,
    None,
]
TEXTS = [
    "",
    "a",
    "B",
    "Ab",
    "a_b",
    "a\\b",
    "50%",
    " a\t",
    "\u00a0é ",
    "Zürich",
    "Straße",
    "İΟΔΟΣ",
    "😀x",
    "a\nb",
    None,
]
DIGITS = [
    "1.5",
    "2.5",
    " 7 ",
    "-3e2",
    "1_000",
    ".5",
    "x",
    "",
    "1d",
    "1,5",
    "inf",
    "NaN",
    "1234567890123456781",
    None,
]
TIMES = [
    "1969-12-31 23:59:59.5", "2020-12-31 15:00", "2021-01-03 23:59:59.999999", "2024-02-29 12:30", "2024-12-30",
    "2026-01-31 00:00:00.000001", "2026-03-08 02:30", "1950-05-07 00:30", "1900-01-01", "2200-06-15 08:01", None,
]  # fmt: skip
INTEGERS = [0, 1, -1, 7, -7, 25, 1000, 2**31 - 1, 2**53 + 1, 1234567890123456781, None]
DECIMALS = ["0", "0.1", "2.5", "-2.5", "2.675", "1.005", "19.99", "-0.45", None]


def edge_rows():
    """Every pair of doubles, beside the other types' edge values in turn."""
    a, b = zip(*itertools.product(DOUBLES, repeat=2), strict=True)

    def column(values, dtype, step=1):
        return pl.Series([values[i // step % len(values)] for i in range(len(a))], dtype=dtype)

    times = [text and dt.datetime.fromisoformat(text) for text in TIMES]
    return pl.DataFrame(
        {
            "id": range(len(a)),
            "a": pl.Series(a),
            "b": pl.Series(b),
            "v": column(DOUBLES[:13], pl.Float64),
            "f": column([0.1, 0.3, 2.5, -0.7, None], pl.Float32),
            "n": column(INTEGERS, pl.Int64),
            "m": column([3, -2, 10, 1, None], pl.Int32, len(INTEGERS)),
            "money": column([text and Decimal(text) for text in DECIMALS], pl.Decimal(12, 3)),
            "flag": column([True, False, None], pl.Boolean),
            "s": column(TEXTS, pl.String),
            "t": column(TEXTS, pl.String, len(TEXTS)),
            "digits": column(DIGITS, pl.String),
            "day": column(times, pl.Datetime("us")).dt.date(),
            "naive": column(times, pl.Datetime("us"), len(times)),
            "moment": column(times, pl.Datetime("us")).dt.replace_time_zone("UTC"),
        }
    )


NUMBERS = [
    "a + b", "a - b", "-a", "a * b", "a / b", "n / m", "money / m", "a ^ b", "pow(m, 2)", "abs(a)", "sign(a)",
    "sign(n) // 2", "floor(a)", "ceil(a)", "floor(money)", "ceil(m) // 2", "exp(a)", "ln(a)", "ln(n)", "log(a)",
    "log2(a)", "log(a, b)", "floor(log10(n))", "sqrt(a)", "sin(a)", "cos(v * pi())", "isnan(a)", "isinf(a)",
    "isfinite(a)", "round(a)", "round(a, 2)", "round(a / 4, 2)", "round(a, -1)", "round(money, 2)", "round(m, -1)",
    "n % m", "a % 2", "a % 0.1", "v % m", "money % 2", "n // 1000", "m // -2", "v // 2", "money // 2",
    "n % 100 // m", "n // 1000 % 7", "round(m) // 2", "coalesce(n % 10, 3) // 2", "(m * 3) // 2",
    "CAST(v AS INTEGER)", "CAST(money AS INTEGER)", "CAST(n AS BIGINT) = 1234567890123456782",
    "CAST(flag AS INTEGER)", "CAST(m AS SMALLINT)", "CAST(m AS BOOLEAN)", "CAST(v AS FLOAT)",
    "CAST(v AS DECIMAL(9, 2))", "CAST(money * 1e0 AS DECIMAL(9, 2))", "round(money * 1e0, 2)",
    "CAST(money AS DOUBLE)", "TRY_CAST(digits AS DOUBLE)", "TRY_CAST(a AS DOUBLE)",
    "TRY_CAST(digits AS INTEGER)", "TRY_CAST(digits AS BIGINT) % 10", "TRY_CAST(a AS INTEGER)", "flag * v",
    "greatest(ln(a) * 2, -5)", "coalesce(sqrt(a), 9)", "least(a / b, 5)",
]  # fmt: skip
LOGIC = [
    "a = b", "a <> b", "a < b", "a <= b", "a > b", "a >= b", "a IS DISTINCT FROM b", "a IS NOT DISTINCT FROM b",
    "a BETWEEN -1 AND b", "a NOT BETWEEN 0 AND 1", "n IN (1, -7, 9007199254740992)", "n NOT IN (1, NULL)",
    "a IS NULL", "s IS NOT NULL", "flag IS TRUE", "flag IS NOT FALSE", "NOT flag OR a > 0 AND m < 3",
    "f = 0.1", "f <= 0.3", "-0.7 < f", "f IN (0.1, 2.5)", "f BETWEEN -0.7 AND 0.1", "a = 0.1", "money >= 2.675",
    "CASE WHEN a > 0 THEN 1 WHEN flag THEN m END", "CASE m WHEN 3 THEN a ELSE b END", "if(flag, m, 0)",
    "coalesce(a, b, 1)", "nullif(m, 3)", "greatest(a, b)", "least(m, n, 5)",
]  # fmt: skip
TEXT = [
    "s = t", "s < t", "s >= 'a'", "s BETWEEN 'B' AND 'a'", "greatest(s, t) = s", "s IN ('a', 'Zürich', 'a\\b')",
    "s LIKE 'a%'", "s LIKE 'a_b'", "s LIKE '_x'", "s NOT LIKE '%\\b'", "s LIKE t", "s LIKE '%!%' ESCAPE '!'",
    "s ILIKE 'zÜ%'", "s NOT ILIKE 'a%'", "length(s)", "lower(s) IN ('zürich', 'iοδοσ', 'b')",
    "upper(s) IN ('ZÜRICH', 'STRAẞE')", "length(trim(s))", "substr(s, 2, 1) IN ('b', 'x')", "length(substr(s, 3))",
    "starts_with(s, t)", "ends_with(s, t)", "contains(s, t)", "length(s || t || m)", "(s COLLATE C) < 'a'",
    "CAST(n AS VARCHAR) LIKE '%1'", "length(CAST(money AS VARCHAR))", "CAST(day AS VARCHAR) LIKE '2024-%'",
    "CAST(flag AS VARCHAR) = 'true'", "length(CAST(naive AS VARCHAR))", "length(CAST(n % 10 AS VARCHAR))",
]  # fmt: skip
DATES = [
    *(f"{part}(moment)" for part in ("year", "quarter", "month", "week", "weekofyear", "day", "dayofmonth")),
    *(f"{part}(naive)" for part in ("dayofyear", "dayofweek", "isodow", "hour", "minute", "epoch")),
    *(f"epoch(date_trunc('{unit}', naive))" for unit in ("year", "quarter", "month", "week", "day", "hour", "minute")),
    *(f"date_diff('{unit}', moment, naive)" for unit in ("year", "quarter", "month", "day")),
    "extract(dow FROM day)", "extract(month FROM moment)", "date_part('dow', day)", "date_part('doy', moment)",
    "extract(doy FROM day)", "extract(isodow FROM day)", "extract(week FROM day)", "extract(hour FROM naive)",
    "epoch(day)", "epoch(moment)", "epoch(epoch_ms(m))", "epoch(CAST(moment AS DATE))", "epoch(CAST(day AS TIMESTAMP))",
    "day - DATE '2026-01-01'", "(day + 3) - CAST(naive AS DATE)", "day >= '2024-02-29'", "day < naive",
    "date_trunc('month', day) = DATE '2024-02-01'", "moment > TIMESTAMP '2020-12-31 15:00:00'",
    "moment = TIMESTAMPTZ '2021-01-01 00:00:00+09:00'", "naive = '2021-01-03 23:59:59.999999'",
    "day BETWEEN DATE '2020-01-01' AND '2024-12-30'", "day IN (DATE '2024-02-29', DATE '1900-01-01')",
    "epoch(day + INTERVAL 1 MONTH)", "epoch(day - INTERVAL '1 year')", "epoch(day + INTERVAL 3 HOUR)",
    "epoch(moment + INTERVAL '2 weeks')", "epoch(naive - INTERVAL '1 day 90 minutes')",
    "moment - naive > INTERVAL 30 DAY", "epoch(greatest(day, DATE '2000-01-01'))",
]  # fmt: skip
ONLY_CONDITIONS = [
    "day < current_date + 3000", "moment < now() - INTERVAL 3000 DAY", "naive < current_timestamp", "random() < 2",
    "m IN (SELECT DISTINCT e.m AS kept FROM edges AS e WHERE e.m > 1)", "EXISTS (SELECT * FROM edges)",
]  # fmt: skip
AGGREGATES = [
    "count(*)", "count(DISTINCT s)", "count_if(flag)", "count(*) FILTER (WHERE flag) + 1", "sum(f)", "sum(money)",
    "avg(money)", "avg(m)", "median(m)", "median(v)", "quantile_cont(v, 0.9)", "stddev(v)", "stddev_samp(money)",
    "min(n)", "max(a)", "length(max(s))",
]  # fmt: skip


def values(connection, texts, wrapping):
    """The values of these expressions on the edge rows, with the columns read as a job reads them."""
    with connect(connection, Resources()) as engine:
        types = engine.describe("SELECT * FROM edges")
        names = {name: quote_name(name) for name in types}
        trees = (expressions.parse(text, list(types)) for text in texts)
        written = (to_sql(tree, types, names) for tree in trees)
        columns = ", ".join(f"{wrapping(sql)} AS e{i}" for i, sql in enumerate(written))
        first = "1" if texts is AGGREGATES else "id"
        found = engine.query(f"SELECT {first} AS id, {columns} FROM edges").sort("id").drop("id")
    return dict(zip(texts, (column.cast(pl.Float64).to_list() for column in found), strict=True))


def same(left, right):
    if left is None or right is None or math.isnan(left):
        return repr(left) == repr(right)
    return math.isclose(left, right, rel_tol=1e-14, abs_tol=1e-300)


@pytest.fixture
def differences(backend):
    """For each expression on which the engine and DuckDB differ, a row that shows it."""
    if backend.dialect == "duckdb":
        pytest.skip("DuckDB is the reference")
    rows = edge_rows()
    backend.create("edges", rows)
    if backend.dialect == "postgres":  # Most servers sort text as a dictionary does.
        backend.execute(
            "ALTER TABLE edges " + ", ".join(f'ALTER {c} TYPE text COLLATE "en-x-icu"' for c in "st")
        )

    def compare(texts, wrapping):
        with duckdb.connect() as reference:
            reference.register("edges", rows.to_arrow())
            expected = values(reference, texts, str if texts is AGGREGATES else wrapping)
        found = values(backend.connection, texts, wrapping)
        return {
            text: f"{got} for {wanted} in {[(k, v) for k, v in row.items() if uses(text, k)]}"
            for text in texts
            for row, got, wanted in zip(rows.iter_rows(named=True), found[text], expected[text], strict=False)
            if not same(got, wanted)
        }

    return compare


def uses(text, column):
    return any(
        each.name == column for each in sqlglot.parse_one(text, read="duckdb").find_all(sqlglot.exp.Column)
    )


@pytest.mark.parametrize("texts", [NUMBERS, LOGIC, TEXT, DATES], ids=["numbers", "logic", "text", "dates"])
def test_a_term_has_duckdbs_value(differences, texts):
    assert differences(texts, "try({})".format) == {}


def test_a_condition_keeps_duckdbs_rows(differences):
    # Conditions differ from terms only in arithmetic, where they have no guard against errors.
    arithmetic = [text for text in NUMBERS if set(text) & set("*/%")]
    texts = [*(f"({text}) > 0.25" for text in arithmetic), *ONLY_CONDITIONS]
    assert differences(texts, mark_condition) == {}


def test_an_aggregate_has_duckdbs_value(differences):
    assert differences(AGGREGATES, "try({})".format) == {}


def test_the_comparison_covers_all_that_is_supported():
    texts = [*NUMBERS, *LOGIC, *TEXT, *DATES, *ONLY_CONDITIONS, *AGGREGATES, "try(a)"]
    used = {type(node) for text in texts for node in sqlglot.parse_one(text, read="duckdb").walk()}
    assert supported.ALWAYS - used == {sqlglot.exp.Dot}  # PostgreSQL has no structs to compare.


@pytest.mark.parametrize("dialect", [POSTGRES, SPARK], ids=lambda dialect: dialect.name)
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("date_diff('week', a, b) > 1", "date_diff with these arguments"),
        ("monthname(d) = 'May'", "monthname"),
        ("substr(s, -1) = 'a'", "substring with these arguments"),
        ("date_part('decade', d) = 202", "date_part with these arguments"),
        ("round(a, n) = 1", "round with these arguments"),
        ("s ~ 'a.*'", "regexp_matches"),
        ("s GLOB 'a*'", "s GLOB 'a*'"),
        ("n >> 1 = 2", "n >> 1"),
        ("s[1] = 'a'", "s[1]"),
        ("TRY_CAST(s AS DATE) IS NULL", "TRY_CAST to DATE"),
        ("d > d - INTERVAL '1.5 months'", "INTERVAL '1.5 MONTHS'"),
        ("hour(d AT TIME ZONE 'UTC') = 1", "AT TIME ZONE"),
    ],
)
def test_what_is_not_compared_is_refused(dialect, text, named):
    with pytest.raises(r2pipe.UsageError) as raised:
        dialect.translate(f"SELECT * FROM t WHERE {mark_condition(text)}")
    assert str(raised.value).startswith(f"{named} is not supported in a condition on {dialect.name}.")


@pytest.mark.parametrize("argument", ["where", "holdout"])
def test_a_fits_conditions_are_checked(backend, argument):
    def fit():
        return backend.fit(sales(), y="units", x="price", **{argument: "substr(season, -1) = 'r'"})

    if backend.dialect == "duckdb":
        assert fit().n_fitted == 1
    else:
        with pytest.raises(r2pipe.UsageError, match="substring with these arguments is not supported"):
            fit()


@pytest.mark.parametrize(
    ("text", "cause"), [("CAST(a AS VARCHAR) = '1.0'", "as text differently"), ("n // 10 = 7", "beyond 2.53")]
)
def test_what_depends_on_the_values_is_refused_when_it_runs(differences, text, cause):
    with pytest.raises(r2pipe.R2PipeError, match=cause):
        differences([text], mark_condition)


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252"])
def test_text_functions_in_a_database_that_lacks_some_letters(postgres, encoding):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {admin.info.dbname}_2 ENCODING {encoding} TEMPLATE template0")
    rows = sales().with_columns(pl.col("season").replace("winter", " Zürich"))
    where = "lower(trim(season)) = 'zürich' AND upper(season) LIKE '%ZÜ%' AND season ILIKE '%Ü%'"
    model = Backend("postgres", f"{postgres}_2").fit(rows, y="units", x="price", where=where)
    assert model.summary["n_obs"].item() == (rows["season"] == " Zürich").sum()


def test_a_product_that_postgres_cannot_hold_fails_no_other_row(postgres):
    Backend("postgres", postgres).create("t", pl.DataFrame({"id": [0, 1, 2], "a": [1e-200, 3.0, 1e200]}))
    with connect(postgres, Resources()) as engine:
        assert engine.query("SELECT try(a * a * a) AS p FROM t ORDER BY id")["p"].to_list() == [0, 27, None]


def test_a_cast_keeps_every_digit_of_an_id(backend):
    ids = [1234567890123456781, 1234567890123456782, -9223372036854775807]
    backend.create("ids", pl.DataFrame({"id": [str(each) for each in ids]}))
    with connect(backend.connection, Resources()) as engine:
        assert sorted(engine.query("SELECT CAST(id AS BIGINT) AS id FROM ids")["id"]) == sorted(ids)


@pytest.mark.xdist_group("spark")
def test_spark_keeps_keys_apart_under_a_collation_that_ignores_case(spark):
    rows = "SELECT if(id < 20, 'A', 'a') COLLATE UTF8_LCASE AS k, id AS x, if(id < 20, id, -id) AS y FROM range(40)"
    model = r2pipe.fit(spark.sql(rows), "y", "x", by="k", diagnostics=False)
    slopes = model.coefficients.filter(term="x")
    assert dict(zip(slopes["k"], slopes["estimate"], strict=True)) == pytest.approx({"A": 1, "a": -1})
    scored = model.predict(spark.sql(rows)).collect()
    assert [row.pred for row in scored] == pytest.approx([row.y for row in scored])


@pytest.mark.parametrize("value", ["{}", "-{}.1", "DATE '2026-01-01' + {}"])
def test_translation_is_linear_in_a_long_list(value):
    def seconds(length):
        condition = mark_condition(f"n IN ({', '.join(map(value.format, range(length)))})")
        start = time.process_time()
        POSTGRES.translate(f"SELECT * FROM t WHERE {condition}")
        return time.process_time() - start

    # Eight times the values would take 64 times as long if each one went through the list.
    assert seconds(4000) < 24 * seconds(500)
