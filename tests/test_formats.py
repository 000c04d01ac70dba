"""Databases that the release of format 1 wrote, and room for new results.

Each has `sales`, three runs of `demand` of which the last was rolled back, and `named`, by a column `verdict`.
"""

import gzip
import threading
import uuid

import polars as pl
import pytest
from helpers import DATA, Backend, close, sales, statsmodels_fit

import r2pipe
from r2pipe.schemas.results import RESULT_TABLES

FORMAT_1_TABLES = ("summary", "coefficients", "ranges", "findings", "model")
NEW_TABLES = [suffix for suffix in RESULT_TABLES if suffix not in FORMAT_1_TABLES]


@pytest.fixture(params=["duckdb", "postgres"])
def old(request, database):
    if request.param == "duckdb":
        database.write_bytes(gzip.decompress((DATA / "format-1-history.duckdb.gz").read_bytes()))
        return Backend("duckdb", database)
    url = request.getfixturevalue("postgres")
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(gzip.decompress((DATA / "format-1-history.postgres.sql.gz").read_bytes()))
    return Backend("postgres", url)


def fit(old, **arguments):
    arguments = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": "store"} | arguments
    return r2pipe.fit("sales", connection=old.connection, **arguments)


def test_an_old_run_loads_with_todays_columns_and_scores(old):
    runs = r2pipe.runs(old.connection, "demand")
    assert runs.select("current", "rolled_back").rows() == [(False, False), (True, False), (False, True)]
    first, today = r2pipe.load(old.connection, "demand", runs["run_id"][0]), fit(old)
    assert (first.spec.se, r2pipe.load(old.connection, "demand").spec.se) == ("classical", "hc1")
    assert all(first.tables[suffix].schema == today.tables[suffix].schema for suffix in FORMAT_1_TABLES)
    assert all(first.tables[suffix].is_empty() for suffix in NEW_TABLES)

    rows = old.query("SELECT *, ln(units) AS y, ln(price) AS x FROM sales WHERE store = 1 AND week < 15")
    expected = statsmodels_fit(rows, "y", ["x", "promo"])
    close(first.coefficients.filter(store=1)["std_error"], expected.bse)
    close(first.predict(rows)["pred"], expected.fittedvalues)
    assert r2pipe.diff(old.connection, "demand").height


@pytest.mark.parametrize("write_first", [True, False])
def test_a_write_on_top_and_a_rollback_to_the_old_run(old, write_first):
    old.execute("CREATE VIEW mine AS SELECT store, r2 FROM demand_summary")
    old.execute("CREATE VIEW my_history AS SELECT * FROM demand_coefficients_history")
    old.execute("CREATE VIEW my_model AS SELECT * FROM demand_model")
    old.execute("CREATE VIEW my_log AS SELECT * FROM r2pipe_runs")
    if old.dialect == "postgres":
        old.execute("GRANT SELECT ON demand_summary, demand_summary_history TO pg_monitor")
    first, second, _ = r2pipe.runs(old.connection, "demand")["run_id"]
    new = fit(old)
    if write_first:
        new.write(old.connection, "demand")
        assert r2pipe.rollback(old.connection, "demand").run_id == second
    restored = r2pipe.rollback(old.connection, "demand")
    assert restored.run_id == first

    for suffix, table in restored.tables.items():
        published = old.query(f"SELECT * FROM demand_{suffix}")
        assert published[table.columns].sort(pl.nth(0), maintain_order=True).equals(table)
    assert old.query("SELECT r2 FROM mine ORDER BY store")["r2"].equals(restored.summary["r2"])
    history = old.query("SELECT * FROM demand_summary_history")
    assert (set(history.columns), history.height) == (set(new.summary.columns), 6 + 2 * write_first)
    assert old.query("SELECT count(DISTINCT run_id) AS n FROM my_history").item() == 3 + write_first
    assert old.query("SELECT count(invocation_id) AS n FROM r2pipe_runs").item() == 0
    if old.dialect == "postgres":
        granted = "SELECT has_table_privilege('pg_monitor', 'demand_summary{}', 'SELECT') AS granted"
        assert all(old.query(granted.format(suffix)).item() for suffix in ("", "_history"))


@pytest.mark.parametrize("old", ["postgres"], indirect=True)
def test_two_first_writes_at_once(old):
    writers = [
        threading.Thread(target=fit(old).write, args=(old.connection, name)) for name in ("demand", "other")
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    assert r2pipe.runs(old.connection).filter(format_version=2, current=True).height == 2


def test_a_uuid_key_named_like_a_column_of_the_model_table(backend):
    if backend.dialect == "spark":
        pytest.skip("Spark has no UUID type")
    ids = {store: str(uuid.UUID(int=store)) for store in range(3)}
    backend.create("texts", sales().with_columns(pl.col("store").replace_strict(ids)))
    source = "SELECT CAST(store AS UUID) AS center, price, units FROM texts"
    r2pipe.fit(source, "units", "price", "center", connection=backend.connection).write(
        backend.connection, "m"
    )
    joined = f"SELECT count(*) AS n FROM ({source}) AS rows JOIN m_summary USING (center)"
    assert backend.query(joined).item() == 120
    scored = r2pipe.load(backend.connection, "m").predict(source, connection=backend.connection)
    assert set(scored["pred_status"]) == {"ok"}


def test_a_key_keeps_its_name_when_a_result_column_comes_to_share_it(old):
    before = r2pipe.load(old.connection, "named").coefficients
    assert before.select("verdict", "verdict_result").unique().sort("verdict").rows() == [
        ("0", None),
        ("1", None),
    ]
    (new := fit(old)).write(old.connection, "named")
    history = old.query("SELECT * FROM named_coefficients_history")
    assert set(history.filter(run_id=before["run_id"][0])["verdict"]) == {"0", "1"}
    rows = history.filter(run_id=new.run_id).sort("store", "term")
    assert rows["verdict"].is_null().all()
    assert rows["verdict_result"].to_list() == new.coefficients.sort("store", "term")["verdict"].to_list()
    r2pipe.rollback(old.connection, "named")
    assert set(old.query("SELECT verdict FROM named_coefficients")["verdict"]) == {"0", "1"}


def test_an_old_run_gives_residuals(old):
    first = r2pipe.rollback(old.connection, "demand")
    rows = old.query("SELECT *, ln(units) AS y, ln(price) AS x FROM sales WHERE store = 1 AND week < 15")
    expected = statsmodels_fit(rows, "y", ["x", "promo"])
    close(first.residuals(rows)["residual_z"], expected.resid / expected.get_prediction().se_obs)
    assert old.query("SELECT count(sigma) AS n FROM demand_model").item() == 2
