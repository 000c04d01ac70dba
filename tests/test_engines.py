"""One body of tests for DuckDB, PostgreSQL, Spark and Spark Connect. The reference is a fit in memory."""

import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from helpers import DATA, assert_same_results, sales
from polars.testing import assert_frame_equal

import r2pipe

SPARKS = [pytest.param(name, marks=pytest.mark.xdist_group("spark")) for name in ("spark", "spark_connect")]
pytestmark = pytest.mark.parametrize("backend", ["duckdb", "postgres", *SPARKS], indirect=True)


def varied():
    return sales(4).with_columns(
        pl.col("price").cast(pl.Decimal(8, 2)),
        pl.col("promo").cast(pl.Float32),
        region=pl.when(pl.col("store") % 2 == 0).then(pl.lit("north")),
        opened=pl.when(pl.col("store") > 0).then(dt.date(2020, 1, 1) + pl.duration(days="store")),
        size=pl.lit(Decimal("1.50")),
        day=dt.date(2026, 1, 5) + pl.duration(weeks="week"),
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"time": "day", "categorical": "season", "weight": "w", "se": "hc3", "margin": "5%", "min_rows": 5},
        {"holdout": "week % 4 = 0", "where": "day > DATE '2026-01-20'", "intercept": False, "se": "hc1"},
    ],
)
def test_fits_agree(backend, arguments):
    arguments = {
        "y": "ln(units)",
        "x": ["ln(price)", "promo", "day"],
        "by": ["region", "opened", "size"],
        **arguments,
    }
    model, expected = backend.fit(varied(), **arguments), r2pipe.fit(varied(), **arguments)
    assert_same_results(model, expected)
    assert model.summary.dtypes[:2] == [pl.String, pl.Date]


def test_findings_agree(backend):
    rows = pl.read_csv(DATA / "anscombe.csv")
    assert_same_results(backend.fit(rows, y="y", x="x", by="set"), r2pipe.fit(rows, y="y", x="x", by="set"))


def test_undefined_terms_drop_their_rows_and_fail_no_query(backend):
    rows = sales(2).with_columns(a=pl.col("week") - 3.0, b=pl.col("week") % 7)
    extreme = rows[:6].with_columns(
        pl.col("store") + 2, price=pl.Series([1e300, 1e-300, -1e300, 1, 2, 3]), w=1e200
    )
    tiny = rows[:9].with_columns(pl.col("store") + 3, pl.col("units") * 1e-200)
    x = ["ln(a)", "1 / b", "sqrt(a - 1)", "pow(a - 2, 0.5)", "exp(price)", "price * price", "promo"]
    model = backend.fit(pl.concat([rows, extreme, tiny]), y="units", x=x, by="store", weight="w")
    assert model.summary.select("fit_status", "n_dropped").rows()[:2] == [("ok", 10)] * 2
    assert model.n_fitted == 2
    new = backend.predict(model, extreme.with_columns(store=0, a=9.0, promo=1e300), "flag")
    assert "ok" not in new["pred_status"]


TERMS = [
    "abs(v) + sign(v) + floor(v) + ceil(v)",
    "round(v) + round(v, 1)",
    "log2(n) + log10(n) + log(3, n)",
    "sin(v * pi() / 3) + cos(v)",
    "greatest(v, 0) + least(n, 5) + coalesce(nullif(n, 4), -1)",
    "n // 3 + n % 3 + v % 2",
    "n / 2",
    "n ^ 2",
    "CAST(v + 0.2 AS INTEGER)",
    "CAST(v > 0 AS INTEGER)",
    "flag",
    "flag * v",
    "n BETWEEN 3 AND 9 OR v IS NULL",
    "CASE WHEN lower(s) LIKE 'a%' THEN length(upper(s)) WHEN s IN ('b') THEN 9 ELSE 0 END",
    "TRY_CAST(digits AS DOUBLE)",
    "year(day) + quarter(day) + month(day) + day(day)",
    "week(day) + dayofyear(day)",
    "dayofweek(day)",
    "isodow(day)",
    "extract(dow FROM day) + extract(month FROM day)",
    "day - DATE '2026-01-01'",
    "hour(moment) + minute(moment)",
    "hour(naive)",
    "moment",
    "naive",
    "epoch(moment)",
]


def test_every_supported_function_means_what_it_does_in_duckdb(backend):
    n = np.arange(1, 25)
    naive = pl.Series([dt.datetime(2025, 12, 25) + dt.timedelta(hours=31.37 * int(i) ** 1.5) for i in n])
    rows = pl.DataFrame(
        {"n": n, "v": n / 2 - 6, "s": ["Abc", "b", "c"] * 8, "digits": ["1.5", "x", "7"] * 8, "naive": naive}
    ).with_columns(
        flag=pl.col("n") % 3 == 0,
        day=naive.dt.date(),
        moment=naive.dt.replace_time_zone("UTC"),
        y=pl.col("n").sin(),
    )
    rows = pl.concat([rows.with_columns(g="n")] * 3).with_columns(
        y=pl.int_range(pl.len()).sin(), x=pl.int_range(pl.len())
    )
    # Each group is one row three times, so its ranges are that row's values.
    arguments = {
        "y": "y",
        "x": ["x", *(term if term.isidentifier() else f"({term})" for term in TERMS)],
        "by": "g",
        "diagnostics": False,
    }
    model, expected = backend.fit(rows, **arguments), r2pipe.fit(rows, **arguments)
    assert model.n_fitted == 16
    assert_frame_equal(
        model.ranges.drop("run_id"), expected.ranges.drop("run_id"), rel_tol=1e-13, abs_tol=1e-13
    )


def test_an_untested_function_is_refused_rather_than_mistranslated(backend):
    if backend.dialect == "duckdb":
        assert backend.fit(sales(), y="units", x="gamma(price)").n_fitted == 1
    else:
        with pytest.raises(r2pipe.UsageError, match=f"gamma is not supported in a term on {backend.dialect}"):
            backend.fit(sales(), y="units", x="gamma(price)")


def guarded():
    """A model, and rows of every status."""
    rows = (
        sales(3)
        .with_columns(
            pl.when(pl.col("store") > 0).then("store"),
            season=pl.when(pl.col("week") == 0).then(pl.lit("rare")).otherwise("season"),
            near=pl.col("price") + pl.col("promo") / 9,
            moment=dt.datetime(2026, 1, 5, 6, 30) + pl.duration(days="week"),
        )
        .filter(pl.col("store").ne_missing(2) | (pl.col("week") < 2))
        .with_columns(twice=2 * pl.col("near"))
    )
    model = r2pipe.fit(
        rows,
        "ln(units)",
        ["price", "near", "twice", "moment"],
        by="store",
        categorical="season",
        weight="w",
        margin={"moment": 1},
    )
    one = rows[5]
    changes = [
        {"store": 9},
        {"price": None},
        {"price": 1234.5},
        {"moment": dt.datetime(2030, 1, 1, 12)},
        {"season": pl.lit("monsoon")},
        {"price": 3.0, "near": 8.0, "twice": 16.0},
        {"twice": pl.col("twice") + 0.01},
    ]
    return model, pl.concat(
        [rows, one, *(one.with_columns(**change) for change in changes)], how="vertical_relaxed"
    )


def test_every_scoring_status_and_reason_agrees(backend):
    model, rows = guarded()
    expected = model.predict(rows, "flag")
    assert expected["pred_status"].n_unique() == 6
    assert_frame_equal(backend.predict(model, rows, "flag"), expected, rel_tol=1e-9)
    batches = model.predict_batches("new_rows", "flag", connection=backend.connection)
    assert_frame_equal(pl.concat(batches).sort("row_id").drop("row_id"), expected, rel_tol=1e-9)


def test_error_mode_fails_even_a_count(backend, catchow):
    table = backend.create("weeks", pl.DataFrame({"spend": [450, 900]}))
    with pytest.raises(r2pipe.ExtrapolationError, match=r"spend = 900 is above the fitted range 200 to 700$"):
        catchow.predict_into(backend.connection, table, "scored", "error")
    with pytest.raises(r2pipe.EngineError, match="spend = 900"):
        backend.query(f"SELECT count(*) FROM ({catchow.predict_sql(table, backend.dialect, 'error')}) AS t")
    assert catchow.predict_into(backend.connection, table, "scored") == {"ok": 1, "out_of_range": 1}
    assert backend.query("SELECT spend FROM scored WHERE pred IS NULL").item() == 900


def test_the_query_as_text(backend):
    model, rows = guarded()
    backend.create("plans", rows.with_columns(row_id=pl.int_range(pl.len())))
    model.write(backend.connection, "m")
    for name in (None, "m"):
        backend.execute(f"CREATE VIEW v_{name} AS {model.predict_sql('plans', backend.dialect, name=name)}")
        assert_frame_equal(
            backend.query(f"SELECT * FROM v_{name} ORDER BY row_id").drop("row_id"),
            model.predict(rows),
            rel_tol=1e-9,
        )


def test_a_view_follows_later_runs_of_the_same_terms_only(backend, catchow):
    backend.create("weeks", pl.DataFrame({"spend": [450]}))
    catchow.write(backend.connection, "ads")
    backend.execute(f"CREATE VIEW scored AS {catchow.predict_sql('weeks', backend.dialect, name='ads')}")
    later = r2pipe.fit(DATA / "catchow.csv", "orders", "spend", where="spend < 440")
    later.write(backend.connection, "ads")
    assert backend.query("SELECT pred_status, pred_run_id FROM scored").row(0) == (
        "out_of_range",
        later.run_id,
    )
    r2pipe.fit(DATA / "catchow.csv", "orders", "ln(spend)").write(backend.connection, "ads")
    with pytest.raises(r2pipe.EngineError, match="Generate the query again"):
        backend.query("SELECT * FROM scored")


NAMES = [
    'it\'s "x"',
    "{{ a }} ${b} %s %",
    "a -- b; /*",
    "two\nlines",
    "销售额 (€)",
    "back\\slash`",
    "z0",
    "c1",
    "usable",
    "gid",
    "input_row",
    "^.*$",
]


def test_users_text_stays_text(backend):
    rows = sales(len(NAMES), 30).with_columns(
        store=pl.Series(NAMES).gather(np.repeat(range(len(NAMES)), 30)), season=pl.Series(NAMES[:6] * 60)
    )
    rows = rows.with_columns(pl.col("promo").pow(k).alias(f"p{k}") for k in range(2, 7))
    plain = ["store", "season", "units", "price", "promo", "week", "w", "p2", "p3", "p4", "p5", "p6"]
    renamed = pl.DataFrame([rows[old].alias(new) for old, new in zip(plain, NAMES, strict=True)])

    def arguments(names):
        return {
            "by": names[0],
            "categorical": names[1],
            "y": names[2],
            "x": [*names[3:5], *names[7:]],
            "time": names[5],
            "weight": names[6],
        }

    model, expected = backend.fit(renamed, **arguments(NAMES)), r2pipe.fit(rows, **arguments(plain))
    assert_frame_equal(model.summary[:, 1:-1], expected.summary[:, 1:-1], rel_tol=1e-7)
    model.write(backend.connection, "m")
    loaded = r2pipe.load(backend.connection, "m")
    assert loaded.summary[NAMES[0]].to_list() == sorted(NAMES)
    assert set(backend.predict(loaded, renamed)["pred_status"]) == {"ok"}
    assert all(name in loaded.explain(NAMES[3]).replace("\n  ", " ") for name in (NAMES[2], NAMES[4]))
    if backend.dialect == "duckdb":
        assert backend.query("SELECT DISTINCT pred_status FROM m_predict('fitted_rows')").item() == "ok"


@pytest.mark.parametrize("position", [0, -1])
@pytest.mark.parametrize("value", [float("nan"), float("inf"), float("-inf")])
def test_a_value_that_is_not_finite_is_dropped_wherever_it_is(backend, monkeypatch, position, value):
    monkeypatch.setattr("r2pipe.passes.totals.SAMPLE_ROWS", 4)
    rows, arguments = sales(2, 10), {"y": "units", "x": ["price", "promo"], "by": "store"}
    spoiled, gapped = (
        rows.with_columns(rows["promo"].clone().scatter(position, each)) for each in (value, None)
    )
    model = backend.fit(spoiled, **arguments)
    assert model.summary["n_dropped"].to_list() == ([0, 1] if position else [1, 0])
    assert_same_results(model, r2pipe.fit(gapped, **arguments))
