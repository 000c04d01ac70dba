"""Publishing, history and what is never replaced."""

import datetime as dt
import gzip
import subprocess
import sys

import duckdb
import polars as pl
import pytest
from helpers import DATA, assert_same_results, close, sales

import r2pipe


def fit(rows=None, **arguments):
    return r2pipe.fit(
        sales() if rows is None else rows, **{"y": "units", "x": "price", "by": "store"} | arguments
    )


def test_a_model_loads_as_it_was_written(backend):
    model = fit(x=["ln(price)", "promo"], by=["store", "season"], time="week")
    model.write(backend.connection, "Analytics.Demand")
    loaded = r2pipe.load(backend.connection, "analytics.demand")
    assert (loaded.run_id, loaded.design) == (model.run_id, model.design)
    assert all(loaded.tables[name].equals(table) for name, table in model.tables.items())
    assert backend.query("SELECT count(*) AS n FROM analytics.demand_coefficients").item() == 27
    run = backend.query("SELECT name, status, n_rows, n_groups, format_version FROM analytics.r2pipe_runs")
    assert run.rows() == [("demand", "success", 120, 9, 2)]


def test_every_table_and_column_has_a_comment(backend):
    fit().write(backend.connection, "m")
    fit().write(backend.connection, "m")
    queries = {
        "duckdb": "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 'm_summary'",
        "postgres": (
            "SELECT attname, col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = "
            "'m_summary'::regclass AND attnum > 0"
        ),
        "spark": "DESCRIBE m_summary",
    }
    comments = {row[0]: row[-1] for row in backend.query(queries[backend.dialect]).rows()}
    assert list(comments) == fit().summary.columns
    assert all(comments.values())
    assert "ss_res / ss_tot" in comments["r2"]


def test_history_survives_new_groups_terms_and_key_types(backend):
    as_dates = sales().with_columns(pl.col("store").cast(pl.Date))
    models = [fit(), fit(x=["price", "promo"], by=["season", "store"]), fit(as_dates), fit(by=None), fit()]
    for model in [*models, models[-1]]:
        model.write(backend.connection, "m")
    for model in models:
        assert_same_results(r2pipe.load(backend.connection, "m", model.run_id), model, 0)
    history = backend.query("SELECT run_id, store, season FROM m_summary_history")
    assert [history.filter(run_id=model.run_id).height for model in models] == [3, 9, 3, 1, 3]
    assert {"1", "1970-01-02", None} <= set(history["store"])
    assert r2pipe.runs(backend.connection, "m")["current"].to_list() == [False] * 4 + [True]


def test_rollback_and_keep_runs(backend):
    first, second, third = (fit(sales(seed=seed)) for seed in range(3))
    for model in (first, second, third):
        model.write(backend.connection, "m", keep_runs=2)
    assert r2pipe.runs(backend.connection)["kept"].to_list() == [False, True, True]
    with pytest.raises(r2pipe.StoreError, match="deleted by keep_runs"):
        r2pipe.load(backend.connection, "m", first.run_id)

    assert r2pipe.rollback(backend.connection, "m").run_id == second.run_id
    for table in ("summary", "coefficients", "ranges", "model"):
        assert backend.query(f"SELECT DISTINCT run_id FROM m_{table}").item() == second.run_id
    with pytest.raises(r2pipe.StoreError, match="no stored run before"):
        r2pipe.rollback(backend.connection, "m")
    assert (
        r2pipe.rollback(backend.connection, "m", third.run_id).run_id
        == r2pipe.load(backend.connection, "m").run_id
    )


def test_a_users_table_is_never_replaced(backend):
    backend.create("m_ranges", pl.DataFrame({"mine": [1]}))
    with pytest.raises(r2pipe.StoreError, match='"m_ranges" was not created by r2pipe'):
        fit().write(backend.connection, "m")
    assert backend.query("SELECT mine FROM m_ranges").item() == 1
    assert r2pipe.runs(backend.connection).is_empty()


@pytest.mark.parametrize(
    "theirs",
    [
        "MACRO m_predict(t) AS TABLE SELECT 1",
        "VIEW M_Summary_History AS SELECT 1",
        "TABLE r2pipe_runs (a INT)",
    ],
)
def test_nor_any_other_object(theirs):
    connection = duckdb.connect().execute(f"CREATE {theirs}")
    with pytest.raises(r2pipe.StoreError, match="was not created by r2pipe"):
        fit().write(connection, "m")
    assert connection.execute(
        "SELECT count(*) FROM duckdb_tables() WHERE comment IS NOT NULL"
    ).fetchone() == (0,)


def test_a_users_own_r2_score_is_left_alone():
    fit().write(connection := duckdb.connect().execute("CREATE MACRO r2_score(a, b) AS 7"), "m")
    assert connection.execute("SELECT r2_score(1, 2)").fetchone() == (7,)


def test_a_run_that_fitted_nothing_is_not_published(database):
    with pytest.raises(r2pipe.DataError, match=r"No group could be fitted.*min_rows is 99"):
        fit(min_rows=99).write(database, "m")
    assert not database.exists()


def test_a_callers_connection_and_transaction_are_respected():
    connection = duckdb.connect()
    connection.from_arrow(sales().to_arrow()).create("sales")
    state = "SELECT list(name || '=' || coalesce(value, '') ORDER BY name) FROM duckdb_settings()"
    before = connection.execute(state).fetchone()
    model = r2pipe.fit("sales", "units", "price", "store", connection=connection, threads=1)
    for ending, expected in (("ROLLBACK", 0), ("COMMIT", 2)):
        connection.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
        model.write(connection, "m")
        connection.execute(ending)
        assert connection.execute(
            "SELECT count(*) FROM duckdb_tables() WHERE table_name IN ('mine', 'm_summary')"
        ).fetchone() == (expected,)
    assert connection.execute(state).fetchone() == before
    assert connection.execute("SELECT count(*) FROM (SHOW ALL TABLES) WHERE temporary").fetchone() == (0,)


def test_a_file_that_this_process_has_open(database):
    with duckdb.connect(database) as connection:
        (model := fit()).write(database, "m")
        assert (
            r2pipe.load(database, "m").run_id
            == connection.execute("SELECT run_id FROM m_summary").fetchone()[0]
            == model.run_id
        )


def test_a_held_lock_is_awaited_and_then_named(database, catchow):
    catchow.write(database, "ads")
    hold = (
        "import sys, time, duckdb; c = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); "
        "input(); time.sleep(0.5)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(r2pipe.StoreError, match=rf"still locked by .*\(PID {holder.pid}\) after 0.2 s"):
            catchow.write(database, "more", lock_timeout=0.2)
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        catchow.write(database, "more")
    assert r2pipe.runs(database)["name"].to_list() == ["ads", "more"]


def test_diff(database):
    rows = sales(4)
    later = pl.concat([rows.filter(pl.col("store") > 0), sales(1).with_columns(pl.col("store") + 7)])
    later = later.with_columns(
        pl.col("units") + (pl.col("store") == 2) * 3 * (pl.col("price") - 5) + 0.01 * pl.col("promo")
    )
    for each in (rows, later):
        fit(each).write(database, "m")
    changes = r2pipe.diff(database, "m")
    assert changes.select("store", "change", "term").rows() == [
        (0, "group_removed", None),
        (2, "moved", "(intercept)"),
        (2, "moved", "price"),
        (7, "group_added", None),
    ]
    close(changes["estimate_after"][2] - changes["estimate_before"][2], 3, 1e-2)

    fit(later.cast({"store": pl.String}), x=["price", "w"]).write(database, "m")
    assert set(r2pipe.diff(database, "m").select("change", "term").rows()) == {("term_added", "w")}


@pytest.fixture
def format_1(database):
    database.write_bytes(gzip.decompress((DATA / "format-1.duckdb.gz").read_bytes()))
    return database


def test_format_1_opens_whole(format_1):
    assert r2pipe.runs(format_1).select("name", "status").rows() == [
        ("ads", "success"),
        ("ads", "success"),
        ("ads", "failed"),
        ("demand", "success"),
    ]
    first = r2pipe.load(format_1, "ads", r2pipe.runs(format_1)["run_id"][0])
    close(first.predict(pl.DataFrame({"spend": [450, 900]}))["pred"], [292 / 33 + 450 * 89 / 1650, None])
    scored = r2pipe.load(format_1, "ads").predict(
        pl.DataFrame({"store": ["007"], "spend": [1000], "week": [dt.date(2026, 1, 5)]})
    )
    assert scored["pred_status"].item() == "ok"

    with duckdb.connect(format_1) as connection:
        rows, by_macro = (
            connection.table("sales").pl(),
            connection.sql("FROM demand_predict('sales') ORDER BY store NULLS FIRST, week").pl(),
        )
        tables = {
            suffix: connection.table(f"demand_{suffix}").pl()
            for suffix in ("summary", "coefficients", "ranges", "findings", "model")
        }
    stored = r2pipe.load(format_1, "demand")
    for suffix, table in tables.items():
        assert stored.tables[suffix][table.columns].equals(table)
    again = r2pipe.fit(rows, **stored.spec.model_dump())
    close(stored.coefficients["estimate"], again.coefficients["estimate"])
    close(stored.summary["r2"], again.summary["r2"])
    close(stored.predict(rows)["pred_original"], by_macro["pred_original"])

    fit().write(format_1, "ads")
    assert r2pipe.rollback(format_1, "ads", first.run_id).summary.equals(first.summary)


def test_a_newer_format_is_refused(format_1, catchow):
    with duckdb.connect(format_1) as connection:
        connection.execute("UPDATE r2pipe_runs SET format_version = 3 WHERE name = 'demand'")
    for attempt in (lambda: r2pipe.load(format_1, "ads"), lambda: catchow.write(format_1, "other")):
        with pytest.raises(r2pipe.StoreError, match=r"format 3, from a newer r2pipe.*Upgrade"):
            attempt()


def test_mistaken_names(database, catchow):
    with pytest.raises(r2pipe.UsageError, match="no database at"):
        r2pipe.load(database, "ads")
    with pytest.raises(r2pipe.UsageError, match="cannot be a name"):
        catchow.write(database, 'a"; DROP')
    catchow.write(database, "ads")
    with pytest.raises(r2pipe.UsageError, match='Did you mean "ads"'):
        r2pipe.load(database, "adds")
    with pytest.raises(r2pipe.UsageError, match="has no run"):
        r2pipe.load(database, "ads", "abc")


def test_another_reference_level_is_no_move(database):
    for reference in ("spring", "summer"):
        fit(categorical={"season": reference}, by=None).write(database, "m")
    assert dict(r2pipe.diff(database, "m").select("term", "change").rows()) == {
        "(intercept)": "rebased",
        "season=spring": "term_added",
        "season=summer": "term_removed",
        "season=winter": "rebased",
    }
