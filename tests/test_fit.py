"""Sources, terms, arguments and mistakes."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_same_results, close, exact_fit, sales
from scipy import stats

import r2pipe
from r2pipe.passes import limits
from r2pipe.schemas.results import RESERVED_NAMES, RESULT_TABLES, Comparison, Ranges, Summary
from r2pipe.schemas.runs import Changes
from r2pipe.schemas.scoring import Evaluation

ARGUMENTS = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": "store", "time": "week"}


def written(rows, folder, suffix):
    for store, part in enumerate(rows.partition_by("store")):
        getattr(part, f"write_{suffix}")(folder / f"{store}.{suffix}")
    return folder / f"*.{suffix}"


SOURCES = {
    "lazy": lambda rows, _: rows.lazy(),
    "pandas": lambda rows, _: rows.to_pandas().assign(unused=object()),
    "arrow": lambda rows, _: rows.to_arrow(),
    "stream": lambda rows, _: rows.to_arrow().to_reader(7),
    "relation": lambda rows, _: duckdb.connect().from_arrow(rows.to_arrow()).filter("week >= 0"),
    "parquet": lambda rows, folder: written(rows, folder, "parquet"),
    "csv": lambda rows, folder: written(rows, folder, "csv"),
    "ndjson": lambda rows, folder: written(rows, folder, "ndjson"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_fit(kind, tmp_path):
    assert_same_results(
        r2pipe.fit(SOURCES[kind](sales(), tmp_path), **ARGUMENTS), r2pipe.fit(sales(), **ARGUMENTS)
    )


@pytest.mark.parametrize(
    "source", ["sales", "main.SALES", "my view", "SELECT * FROM sales -- all", "FROM sales;"]
)
def test_tables_and_queries_in_a_file(source, database):
    with duckdb.connect(database) as connection:
        connection.from_arrow(sales().to_arrow()).create("sales")
        connection.execute('CREATE VIEW "my view" AS FROM sales')
    assert_same_results(
        r2pipe.fit(source, connection=database, **ARGUMENTS), r2pipe.fit(sales(), **ARGUMENTS)
    )


@pytest.mark.parametrize(
    ("source", "where"), [("FROM noisy", None), ("noisy", None), ("t", "random() < 0.5")]
)
def test_every_pass_sees_the_same_random_rows(source, where):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT range AS x, sin(range) AS y FROM range(500)")
    connection.execute("CREATE VIEW noisy AS FROM t WHERE random() < 0.5")
    assert (
        150 < r2pipe.fit(source, "y", "x", where=where, connection=connection).summary["n_obs"].item() < 350
    )
    assert connection.sql("SELECT name FROM (SHOW ALL TABLES) ORDER BY name").fetchall() == [
        ("noisy",),
        ("t",),
    ]


def test_where_and_min_rows():
    model = r2pipe.fit(sales(), y="units", x="price", by="store", where="week < 10 + 10 * store", min_rows=20)
    assert model.summary.select("n_obs", "n_dropped", "fit_reason").rows() == [
        (10, 0, "10 usable rows, and min_rows is 20"), (20, 0, None), (30, 0, None),
    ]  # fmt: skip


def test_dates_count_in_days_and_booleans_as_one():
    days = [dt.date(1970, 1, 11) + dt.timedelta(i) for i in range(6)]
    rows = pl.DataFrame({"day": days, "on": [True, False, False] * 2, "y": [3.0, 1, 4, 1, 5, 9]})
    expected = exact_fit([(10 + i, i % 3 == 0) for i in range(6)], rows["y"])["estimate"]
    for day in (
        pl.col("day"),
        pl.col("day").cast(pl.Datetime("ns")),
        pl.col("day").cast(pl.Datetime).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    ):
        close(r2pipe.fit(rows.with_columns(day), y="y", x=["day", "on"]).coefficients["estimate"], expected)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("n * n * n * n", lambda n: n**4),  # Beyond even BIGINT.
        ("(n * n) // 7", lambda n: n * n // 7),
        ("n / 3", lambda n: n / 3),
        ("floor(price * 100)", lambda n: n + 99),  # As doubles, some of these would be one less.
        ("(day + n % 5)", lambda n: n % 5),
        ("(n > 105000) * n", lambda n: (n > 105_000) * n),
        ("info.size", lambda n: n),
        ("CASE WHEN label = 'it''s' THEN n ELSE 0 END", lambda n: n),
    ],
)
def test_expressions_neither_overflow_nor_round(term, value):
    values = [100_000 + 2_137 * i for i in range(9)]
    rows = pl.DataFrame(
        {"n": pl.Series(values, dtype=pl.Int32), "price": [Decimal(n + 99) / 100 for n in values]}
    ).with_columns(
        day=dt.date(1970, 1, 1), label=pl.lit("it's"), info=pl.struct(size="n"), y=pl.col("n").sin()
    )
    model = r2pipe.fit(rows, y="y", x=term)
    close(model.coefficients["estimate"], exact_fit([[value(n)] for n in values], rows["y"])["estimate"])
    assert model.predict(rows)["pred_status"].to_list() == ["ok"] * 9


def test_keys_keep_their_types(database):
    connection = duckdb.connect()
    connection.execute(
        f"""CREATE TABLE t AS SELECT UUID '{uuid.UUID(int=1)}' AS id, 1.50::DECIMAL(4, 2) AS size,
        DATE '2026-01-05' AS day, 'a'::ENUM('a') AS tier, 3::UTINYINT AS small,
        TIMESTAMPTZ '2026-01-05 01:00Z' AS at_time, [1] AS tags, range AS x, sin(range) AS y FROM range(9)"""
    )
    by = ["id", "size", "day", "tier", "small", "at_time", "tags"]
    r2pipe.fit("t", "y", "x", by, connection=connection).write(connection, "m")
    stored, source = (
        connection.sql(f"SELECT * EXCLUDE tier FROM (SELECT {', '.join(by)} FROM {t})").types
        for t in ("m_summary", "t")
    )
    assert stored == source
    assert connection.sql("SELECT DISTINCT pred_status FROM m_predict('t')").fetchall() == [("ok",)]
    tiers = sales().with_columns(pl.col("season").cast(pl.Enum(["spring", "summer", "winter"])))
    assert r2pipe.fit(tiers, "units", "price", "season").summary["season"].dtype == tiers["season"].dtype


def test_a_key_named_like_a_result_column_gets_a_suffix():
    rows = sales().rename({"store": "Term", "season": "term_key"})
    model = r2pipe.fit(rows, "units", "price", ["Term", "term_key"])
    assert {tuple(table.columns[:2]) for table in (model.summary, model.coefficients, model.ranges)} == {
        ("Term_key_key", "term_key")
    }
    assert set(model.predict(rows)["pred_status"]) == {"ok"}


def test_a_key_keeps_its_name_beside_a_result_column_that_is_not_reserved():
    public = [table for suffix, table in RESULT_TABLES.items() if not suffix.endswith("model")]
    names = sorted({name for table in public for name in table.dtypes()} - RESERVED_NAMES)
    model = r2pipe.fit(sales(1).with_columns(**dict.fromkeys(names, 7)), "units", "price", by=names)
    assert model.coefficients.select(names).unique().rows() == [(7,) * len(names)]
    assert {"verdict_result", "estimate"} <= set(model.coefficients.columns)
    for table in (Evaluation, Comparison, Changes):
        assert set(names).isdisjoint(table.names(names).values())


@pytest.mark.parametrize(
    ("table", "change", "complaint"),
    [
        (Summary, {"r2": 1.01}, "within 0 to 1"),
        (Summary, {"aic": math.inf}, "no NaN or infinity"),
        (
            Summary,
            {"fit_status": pl.lit("too_few_rows"), "fit_reason": pl.lit("few")},
            "no statistics unless ok",
        ),
        (Summary, {"n_obs": pl.lit(None, pl.Int64)}, "n_obs"),
        (Ranges, {"min_value": 1e9}, "min ≤ max"),
        (
            Ranges,
            {"term": pl.lit("a"), "role": pl.lit("input"), "guard_low": pl.lit(None, pl.Float64)},
            "one row for each key",
        ),
    ],
)
def test_result_schemas_reject_impossible_tables(catchow, table, change, complaint):
    from pandera.config import config_context

    frame = catchow.tables[table.__name__.lower()].with_columns(**change)
    with config_context(validation_enabled=False), pytest.raises(r2pipe.R2PipeError, match=complaint):
        table.conform(frame)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "prise"}, 'No column "prise". Did you mean "price"?'),
        ({"x": "ln(prise)"}, 'Did you mean "price"?'),
        ({"by": "stor"}, 'Did you mean "store"?'),
        (
            {"x": "season"},
            '"season" holds text, but x takes numbers, dates or booleans. Pass it as categorical',
        ),
        ({"x": "ln(price"}, "neither a column nor a valid SQL expression"),
        ({"x": "price; DROP TABLE t"}, "neither a column nor a valid SQL expression"),
        ({"x": "lnn(price)"}, 'Cannot compute "lnn(price)"'),
        ({"x": "ln(season)"}, '"season" is VARCHAR'),
        ({"x": "price - avg(price)"}, "an aggregate, so a new row could not be scored"),
        ({"x": "price - fsum(price)"}, "aggregate"),
        ({"x": "lag(price) OVER ()"}, "a window function"),
        ({"x": "price * (SELECT 2)"}, "a subquery"),
        ({"x": "price + random()"}, "changes between calls"),
        ({"x": "week - epoch(now())"}, "changes between calls"),
        ({"x": "2"}, "uses no column"),
        ({"x": "UNITS"}, "both y and a term"),
        ({"x": ["price", "Price"]}, "twice"),
        ({"x": []}, "at least one term"),
        ({"where": "week > 99"}, "no rows in the frame that meet the condition week > 99"),
        ({"where": "nosuch(week)"}, "Cannot apply the condition"),
        ({"weight": "promo"}, 'The weight "promo" has a negative value'),
        ({"categorical": {"season": "sumer"}}, 'Did you mean "summer"?'),
        ({"margin": {"prise": 1}}, 'Did you mean "price"?'),
        ({"margin": {"price": -1}}, "0 or more"),
        ({"level": 95}, "level: Input should be less than 1"),
        ({"se": "hc2"}, "'classical', 'hc1' or 'hc3'"),
        ({"holdout": 20}, "below 1"),
        ({"wieght": "w"}, 'unknown key "wieght"'),
    ],
)
def test_mistakes_name_their_cause(arguments, message):
    with pytest.raises(r2pipe.R2PipeError) as error:
        r2pipe.fit(sales(), **{"y": "units", "x": "price"} | arguments)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pl.DataFrame({"x": [1], "X": [2], "y": [3]}), '2 columns are called "x"'),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), '2 columns are called "x"'),
        (pd.DataFrame({"x": [1, "a"], "y": [1, 2]}), '"x" must hold values of one type'),
        (pa.table({"x": pa.array([], "int8"), "y": pa.array([], "int8")}), "no rows"),
        ([1, 2], "A list is not a source"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(r2pipe.R2PipeError, match=message):
        r2pipe.fit(source, "y", "x")


def test_a_misspelt_table():
    connection = duckdb.connect().execute("CREATE TABLE sales (x INT, y INT)")
    with pytest.raises(r2pipe.UsageError, match=r'No table "sale"\. Did you mean "sales"'):
        r2pipe.fit("sale", "y", "x", connection=connection)


def test_a_column_of_nulls_fits_nothing():
    model = r2pipe.fit(pl.DataFrame({"x": [None] * 4, "y": [1, 2, 3, 5]}), "y", "x", time="y")
    assert model.summary.select("fit_status", "n_dropped").row(0) == ("too_few_rows", 4)
    assert model.predict(pl.DataFrame({"x": [None]}))["pred_status"].item() == "unfitted_group"


def test_limits_name_the_likely_cause(monkeypatch):
    rows = pl.DataFrame({"id": np.arange(300_000)}).with_columns(x=pl.col("id").sin(), y=pl.col("id").cos())
    with pytest.raises(r2pipe.UsageError, match=r'"id" has over 150 levels.*Give it as absorb'):
        r2pipe.fit(rows, "y", "x", categorical="id")
    with pytest.raises(r2pipe.UsageError, match="199 terms"):
        r2pipe.fit(
            rows.with_columns(a=pl.col("id") % 100, b=pl.col("id") % 101 % 100),
            "y",
            "x",
            categorical=["a", "b"],
        )
    monkeypatch.setattr(limits, "memory_at_hand", lambda: 2**28)
    with pytest.raises(r2pipe.UsageError, match=r"Is one of by \(id\) an id column"):
        r2pipe.fit(rows, "y", "x", by="id")


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/New_York"])
def test_no_result_depends_on_the_sessions_time_zone(zone):
    connection = duckdb.connect().execute(f"SET TimeZone = '{zone}'")
    connection.execute(
        """CREATE TABLE t AS SELECT TIMESTAMPTZ '2020-01-01 09:00-05' + INTERVAL (range) HOUR AS moment,
        TIMESTAMP '2020-01-01 09:00' + INTERVAL (range) HOUR AS clock, sin(range) AS y FROM range(8)"""
    )
    hours = {
        "hour(moment)": (14, 21),
        "hour(moment AT TIME ZONE 'America/New_York')": (9, 16),
        "hour(timezone('Europe/Paris', moment))": (15, 22),
        "hour(clock AT TIME ZONE 'America/New_York')": (14, 21),
    }
    for term, ends in hours.items():
        model = r2pipe.fit("t", "y", term, connection=connection)
        assert model.ranges.select("min_value", "max_value").row(0) == ends
        model.write(connection, "m")
        assert connection.execute("SELECT count(pred) FROM m_predict('t')").fetchall() == [(8,)]
    for noon in (
        "'2020-01-01 12:00:00-05'",
        "TIMESTAMPTZ '2020-01-01 12:00:00-05'",
        "TIMESTAMPTZ '2020-01-01 17:00'",
        "'2020-01-01 17:00'",
    ):
        model = r2pipe.fit(
            "t", "y", "clock", where=f"moment >= {noon} AND moment < now()", connection=connection
        )
        assert model.summary["n_obs"].item() == 5


def test_a_collation_neither_merges_groups_nor_repeats_rows():
    connection = duckdb.connect()
    connection.execute(
        "CREATE TABLE t (g VARCHAR COLLATE NOCASE, c VARCHAR COLLATE NOCASE, x DOUBLE, y DOUBLE)"
    )
    connection.execute(
        "INSERT INTO t SELECT ['a', 'A'][1 + i % 2], ['b', 'B'][1 + i // 20], i, sin(i) FROM range(40) r (i)"
    )
    model = r2pipe.fit("t", "y", "x", by="g", categorical="c", connection=connection)
    assert model.coefficients.drop_nulls("estimate").filter(term="c=b")["g"].to_list() == ["A", "a"]
    model.write(connection, "m")
    assert connection.execute("SELECT count(*), count(pred) FROM m_predict('t')").fetchall() == [(40, 40)]


def test_pandas_periods_bins_durations_and_indexes():
    rows = pd.DataFrame(
        {
            "month": pd.period_range("1970-02", periods=12, freq="M"),
            "y": np.sin(range(12)),
            "lag": pd.Timedelta(days=1),
        }
    )
    rows = rows.assign(size=pd.cut(range(12), [-1, 5, 11])).set_index("month")
    model = r2pipe.fit(rows, "y", "month", by="lag", categorical=rows.columns[2:])
    assert model.ranges.select("term", "min_value", "max_value").rows()[:2] == [
        ("month", 31, 365),
        ("size=(5, 11]", 0, 1),
    ]
    assert set(model.predict(rows)["pred_status"]) == {"ok"}


@pytest.mark.parametrize("scope", ["GLOBAL", "SESSION"])
def test_many_groups_in_no_order_on_a_connection_that_keeps_its_settings(scope):
    rng, groups, rows = np.random.default_rng(0), 12_000, 25
    x, y = rng.normal(size=(2, groups, rows))
    frame = pl.DataFrame({"g": np.repeat(np.arange(groups), rows), "x": x.ravel(), "y": y.ravel()})
    connection = duckdb.connect().register("shuffled", frame.sample(fraction=1, shuffle=True, seed=0))
    connection.execute(f"CREATE TABLE t AS FROM shuffled; SET {scope} perfect_ht_threshold = 9")
    settings = connection.sql("FROM duckdb_settings()").fetchall()

    model = r2pipe.fit("t", "y", "x", "g", connection=connection, threads=1, se="classical")
    assert connection.sql("FROM duckdb_settings()").fetchall() == settings
    r, p_value = np.array([tuple(stats.pearsonr(*group)) for group in zip(x, y, strict=True)]).T
    close(model.summary["r2"], r**2, floor=1e-14)
    close(model.coefficients.filter(term="x")["p_value"], p_value)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["winter", "unused", "spring"])])
@pytest.mark.parametrize(
    "arguments",
    [
        {"by": "season", "time": "week"},
        {"by": "season", "holdout": 0.3, "where": "season <> 'spring'"},
        {"by": ["blank", "store"], "categorical": {"season": "spring"}},
        {"where": "season < 'winter'"},
    ],
)
def test_labels_give_what_plain_text_gives(dtype, arguments):
    text = sales().with_columns(pl.col("season").replace("summer", None), blank=pl.lit(None, pl.String))
    labelled = text.cast({"season": dtype, "blank": dtype})
    labelled = pl.concat([labelled[:50], labelled[50:]], rechunk=False)
    expected = r2pipe.fit(text, "units", "price", **arguments)
    model = r2pipe.fit(labelled, "units", "price", **arguments)
    assert_same_results(model, expected)
    close(model.predict(labelled)["pred"], expected.predict(text)["pred"])


@pytest.mark.parametrize("longest", ["twelve bytes", "thirteen byte", "zwölf Zeiche"])
def test_similar_keys_stay_apart_and_come_back_as_they_were(longest):
    labels = ["", "\0", " ", "A", "a", "a\0", "a ", "ÿÿÿÿÿÿ", "😀", longest[:-1], longest]
    rows = sales(len(labels) + 1, 6).with_columns(key=pl.Series([*labels, None]).gather(np.arange(72) // 6))
    # Half of the keys are cut from longer ones, and the frame starts in the middle of its buffers.
    cut = rows[1::2].with_columns((pl.col("key") + "-and then some more").str.head(-19))
    model = r2pipe.fit(pl.concat([rows[::2], cut], rechunk=False)[1:], "units", "price", "key")
    assert model.summary["key"].to_list() == [*sorted(labels), None]
    assert model.summary["n_obs"].to_list() == [5] + [6] * len(labels)
    assert model.summary["loo_r2"].null_count() == 0
