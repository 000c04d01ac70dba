"""What only a shared server can get wrong. test_engines.py covers what every engine must do."""

import threading
import traceback
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from helpers import Backend, assert_same_results, sales

import r2pipe
from r2pipe.store import publish


@pytest.fixture
def server(postgres):
    return Backend("postgres", postgres)


@pytest.fixture
def other(postgres):
    """Another user's connection, which gives up rather than wait for a lock."""
    import psycopg

    with psycopg.connect(postgres, autocommit=True, options="-c lock_timeout=1") as connection:
        yield connection


def fit(seed=0, **arguments):
    return r2pipe.fit(sales(seed=seed), **{"y": "units", "x": "price", "by": "store"} | arguments)


def test_sixty_terms(server):
    rows = pl.DataFrame(
        np.random.default_rng(0).normal(size=(300, 61)), schema=["y", *(f"x{j}" for j in range(60))]
    )
    arguments = {"y": "y", "x": rows.columns[1:], "se": "hc1"}
    model = server.fit(rows, **arguments)
    assert_same_results(model, r2pipe.fit(rows, **arguments))
    model.write(server.connection, "wide")
    assert r2pipe.load(server.connection, "wide").predict_into(
        server.connection, "fitted_rows", "scored"
    ) == {"ok": 300}


def test_null_keys_need_no_nested_loop(server, caplog, monkeypatch):
    from r2pipe.engines.postgres import PostgresEngine

    plans, fetch = [], PostgresEngine._fetch

    def explained(engine, native):
        if "JOIN" in native:
            plans.append("\n".join(fetch(engine, f"EXPLAIN {native}").to_series()))
        return fetch(engine, native)

    monkeypatch.setattr(PostgresEngine, "_fetch", explained)
    rows = sales(5000, 6).with_columns(
        pl.when(pl.col("store") > 0).then("store"), region=pl.when(pl.col("store") % 2 == 0).then(pl.lit("n"))
    )
    assert server.fit(rows, y="units", x="price", by=["store", "region"], time="week").n_fitted == 5000
    assert len(plans) >= 4
    assert not any("Nested Loop" in plan for plan in plans)


def test_every_pass_reads_one_snapshot(server, other, monkeypatch):
    from r2pipe.engines.postgres import PostgresEngine

    expected, fetch, passes = fit(), PostgresEngine._fetch, []

    def then_delete(engine, native):
        result = fetch(engine, native)
        if "SUM(" in native:
            passes.append(other.execute("DELETE FROM fitted_rows WHERE week > 9").rowcount)
        return result

    monkeypatch.setattr(PostgresEngine, "_fetch", then_delete)
    assert_same_results(server.fit(sales(), y="units", x="price", by="store"), expected)
    assert passes[:2] == [90, 0]


def test_a_polling_reader_never_waits_or_sees_a_mixed_state(postgres, other):
    models = [fit(seed) for seed in range(21)]
    models[0].write(postgres, "m")
    other.execute(
        "CREATE VIEW mine AS SELECT run_id FROM m_summary UNION ALL SELECT run_id FROM m_coefficients "
        "UNION ALL SELECT run_id FROM m_model"
    )
    builds = threading.Thread(
        target=lambda: [model.write(postgres, "m", keep_runs=2) for model in models[1:]]
    )
    builds.start()
    seen = set()
    while builds.is_alive():
        seen.add(
            other.execute(
                "SELECT count(*), count(DISTINCT run_id), min(run_id), (SELECT count(*) > 0 FROM "
                "m_ranges_history) FROM mine"
            ).fetchone()
        )
    assert {(rows, runs, history) for rows, runs, _, history in seen} == {(12, 1, True)}
    assert len(seen) > 5
    assert r2pipe.load(postgres, "m").run_id == models[-1].run_id


def test_grants_and_views_outlive_a_change_of_columns(postgres, other, caplog):
    fit().write(postgres, "m")
    other.execute("GRANT SELECT ON m_summary, m_summary_history, m_wide TO pg_monitor")
    fit(by="season").write(postgres, "m")
    granted = (
        "SELECT has_table_privilege('pg_monitor', 'm_summary', 'SELECT') AND "
        "has_table_privilege('pg_monitor', 'm_summary_history', 'SELECT') AND "
        "has_table_privilege('pg_monitor', 'm_wide', 'SELECT')"
    )
    assert other.execute(granted).fetchone() == (True,)
    assert "no longer works" not in caplog.text

    other.execute("CREATE VIEW mine AS SELECT season FROM m_summary")
    with pytest.raises(r2pipe.StoreError, match="the view mine depends on it"):
        fit().write(postgres, "m")
    assert other.execute("SELECT count(*) FROM mine").fetchone() == (3,)


def test_a_connection_lost_while_publishing_loses_nothing(postgres, other, monkeypatch):
    (good := fit()).write(postgres, "m")
    put_current = publish._put_current

    def then_cut(*arguments):
        put_current(*arguments)
        other.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = "
            "'r2pipe' AND datname = current_database()"
        )

    with monkeypatch.context() as patch:
        patch.setattr(publish, "_put_current", then_cut)
        with pytest.raises(r2pipe.EngineError):
            fit(1).write(postgres, "m")
    assert_same_results(r2pipe.load(postgres, "m"), good, 0)
    assert r2pipe.runs(postgres).height == 1


def test_writers_of_one_name_take_turns(postgres, other):
    writers = [
        threading.Thread(target=fit(seed).write, args=(postgres, name)) for seed, name in enumerate("mmmn")
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    assert r2pipe.runs(postgres)["current"].to_list().count(True) == 2
    assert other.execute(
        "SELECT count(*), (SELECT count(*) FROM m_summary_history) FROM m_summary"
    ).fetchone() == (3, 9)

    other.execute("SELECT pg_advisory_lock(hashtext('public'), hashtext('m'))")
    with pytest.raises(r2pipe.StoreError, match='still writing "m"'):
        fit().write(postgres, "m", lock_timeout=0.1)


def test_passwords_appear_nowhere(server, cli):
    url = server.connection
    server.create("sales", sales())
    arguments = ["fit", "public.sales", "--y=units", "--x=price", "--name=m", "--database"]
    runs = [
        cli(*arguments, url),
        cli(*arguments, f"{url}x"),
        cli(*arguments, url.replace("s3cret-", "s3cret%zz")),
    ]
    assert [run.code for run in runs] == [0, 1, 1]
    with pytest.raises(r2pipe.EngineError) as error:
        r2pipe.load(url.replace("-word", "%zz"), "m")
    model = r2pipe.load(url, "m")
    assert "s3cret" not in repr(
        [
            runs,
            traceback.format_exception(error.value),
            model,
            model.origin,
            server.query("TABLE r2pipe_runs").rows(),
        ]
    )


def test_a_model_fitted_here_can_be_written_to_duckdb(server, database):
    server.execute(
        "CREATE TYPE tier AS ENUM ('gold'); CREATE TABLE \"Mixed\" AS SELECT 'gold'::tier AS tier, "
        'gen_random_uuid() IS NULL AS "No", md5(\'a\')::uuid AS id, 1.25 AS size, n AS "X", '
        "sin(n)::real AS y FROM generate_series(1, 9) n"
    )
    model = r2pipe.fit('"Mixed"', "y", "x", by=["tier", "no", "id", "size"], connection=server.connection)
    for target in (server.connection, database):
        model.write(target, "m")
        assert set(
            r2pipe.load(target, "m").predict('SELECT * FROM "Mixed";', connection=server.connection)[
                "pred_status"
            ]
        ) == {"ok"}


def test_a_projects_views_and_grants_outlive_a_new_column(postgres, other, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "r2pipe.yml").write_text(f"database: {postgres}\nsources: {{raw: {{path: raw.csv}}}}")
    (tmp_path / "models" / "first.sql").write_text("select a from {{ ref('raw') }}; -- done")
    (tmp_path / "models" / "second.sql").write_text("select a + 1 as b from {{ ref('first') }}")
    (tmp_path / "raw.csv").write_text("a,z\n1,1\n")
    r2pipe.build(tmp_path)
    other.execute("GRANT SELECT ON second TO pg_monitor")
    (tmp_path / "raw.csv").write_text("new,a\n0,5\n")
    r2pipe.build(tmp_path, "raw")
    assert other.execute(
        "SELECT b, has_table_privilege('pg_monitor', 'second', 'SELECT') FROM second"
    ).fetchall() == [(6, True)]
    r2pipe.build(tmp_path)


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("0.1", "25", float),
        ("1234567890123456789", "1234567890123456790", Decimal),
        ("0.33333333333333333333", "0.33333333333333333334", Decimal),
        ("1" * 45, "1" * 44 + "2", str),
    ],
)
def test_an_unbounded_numeric_is_an_exact_key(server, first, second, kind):
    server.execute(
        f"CREATE TABLE t AS SELECT CASE WHEN n % 2 = 0 THEN {first} ELSE {second} END + 0.0 AS id, n AS x, "
        "n % 2 + sin(n) AS y FROM generate_series(1, 20) n"
    )
    options = {"y": "y", "x": "x", "connection": server.connection}
    both = r2pipe.fit("t", by="id", **options)
    assert both.summary.select("id", "n_obs").rows() == [(kind(first), 10), (kind(second), 10)]
    assert r2pipe.fit("t", categorical="id", **options).coefficients["estimate"].count() == 3

    r2pipe.fit(f"SELECT * FROM t WHERE id = {first}", by="id", **options).write(server.connection, "m")
    scored = r2pipe.load(server.connection, "m").predict(
        "SELECT * FROM t WHERE x IN (2, 3)", connection=server.connection
    )
    assert dict(scored.select("x", "pred_status").rows()) == {2: "ok", 3: "unknown_group"}


def test_a_long_id_passes_through_unrounded(server, catchow):
    rows = "SELECT 450 AS spend, CAST(1234567890123456789 AS numeric) AS id, 1 / 3.0 AS share"
    scored = catchow.predict(rows, connection=server.connection)
    assert scored.select("id", "share").row(0) == (1234567890123456789, 1 / 3)
