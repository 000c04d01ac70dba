"""NAME_wide, and the other names that a regression can do without."""

import datetime as dt

import polars as pl
import pytest
from helpers import close, sales

import r2pipe
from r2pipe.schemas.results import RESULT_TABLES

PARTS = ("estimate", "conf_low", "conf_high", "verdict")


def fit(rows=None, **arguments):
    arguments = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": "store"} | arguments
    return r2pipe.fit(sales() if rows is None else rows, **arguments)


def test_one_row_per_group_with_columns_per_numeric_term(backend):
    rows = sales(4)[:-39].with_columns(
        verdict=pl.col("store").replace(0, None), ln_price=pl.col("w"), **{"2 Größe's": pl.col("week")}
    )
    terms = {"ln(price)": "ln_price", "ln_price": "ln_price_2", "2 Größe's": "term_2_grosse_s"}
    model = fit(rows, x=list(terms), by="verdict", categorical="season")
    model.write(backend.connection, "m")
    wide = backend.query("SELECT * FROM m_wide").sort("verdict", nulls_last=True)
    pivoted = [f"{stem}_{part}" for stem in terms.values() for part in PARTS]
    assert wide.columns == ["verdict", "fit_status", "n_obs", "r2", *pivoted, "run_id"]
    assert wide.select("verdict", "fit_status").rows() == [
        (1, "ok"),
        (2, "ok"),
        (3, "too_few_rows"),
        (None, "ok"),
    ]
    fitted = wide.filter(fit_status="ok")
    for term, stem in terms.items():
        own = model.coefficients.filter(term=term).sort("verdict", nulls_last=True)
        for part in PARTS[:3]:
            close(fitted[f"{stem}_{part}"], own[part], 0)
        assert fitted[f"{stem}_verdict"].to_list() == own["verdict_result"].to_list()
        assert None not in own["verdict_result"].to_list()


def test_it_follows_new_terms_new_groups_and_a_rollback(backend, caplog):
    models = [fit(), fit(x="w", by="season"), fit(by=None)]
    for model in models:
        model.write(backend.connection, "m")
        if backend.dialect == "postgres" and model is models[0]:
            backend.execute("GRANT SELECT ON m_wide TO pg_monitor")
        assert backend.query("SELECT * FROM m_wide").height == model.summary.height
    r2pipe.rollback(backend.connection, "m")
    close(
        backend.query("SELECT w_estimate FROM m_wide ORDER BY season")["w_estimate"],
        models[1].summary["slope"],
        0,
    )
    assert not caplog.messages
    if backend.dialect == "postgres":
        assert backend.query("SELECT has_table_privilege('pg_monitor', 'm_wide', 'SELECT')").item()


@pytest.mark.parametrize("backend", ["duckdb", "postgres"], indirect=True)
def test_a_users_table_stops_only_a_regression_that_needs_its_name(backend):
    theirs = ("m_wide", "m_effects", "m_pools_history", "m_residuals")
    for name in theirs:
        backend.create(name, pl.DataFrame({"mine": [1]}))
    for model in (fit(), fit(pool=True)):
        model.write(backend.connection, "m")
    r2pipe.rollback(backend.connection, "m")
    with pytest.raises(r2pipe.StoreError, match='"m_effects" was not created by r2pipe'):
        fit(absorb="season").write(backend.connection, "m")
    assert [backend.query(f"SELECT * FROM {name}").rows() for name in theirs] == [[(1,)]] * 4


@pytest.mark.parametrize("backend", ["duckdb", "postgres"], indirect=True)
def test_tables_that_only_some_runs_fill(backend):
    rows = sales(8).with_columns(
        day=pl.lit(dt.date(2026, 1, 5)) + pl.duration(weeks="week"), spread=pl.col("store") % 2
    )
    by = ["spread", "store"]
    models = [
        fit(rows, by=by, time=False),
        fit(rows, by=by, time="day", window="20 weeks"),
        fit(rows, by=by, time=False, pool="spread"),
        fit(rows, by=by, time=False, absorb="season"),
    ]
    for model in models:
        model.write(backend.connection, "m")
    for model in models:
        loaded = r2pipe.rollback(backend.connection, "m", model.run_id)
        for suffix in RESULT_TABLES:
            assert loaded.tables[suffix].equals(model.tables[suffix])
            assert backend.query(f"SELECT * FROM m_{suffix}").height == model.tables[suffix].height
    windows = backend.query("SELECT * FROM m_windows_history")
    assert windows["window_end"].sort().equals(models[1].windows["window_end"].sort())
    pools = backend.query("SELECT spread, spread_result FROM m_pools_history ORDER BY spread, term")
    assert pools.equals(models[2].pools.select(pools.columns))
