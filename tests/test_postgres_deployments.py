"""PostgreSQL as others set it up: poolers, encodings, replication, narrow rights and users' own additions."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest
from helpers import Backend, assert_same_results, sales
from polars.testing import assert_frame_equal

import r2pipe
from r2pipe.engines import connect
from r2pipe.settings import Resources


@pytest.fixture
def admin(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True, client_encoding="UTF8") as connection:
        yield connection


@pytest.fixture
def role(postgres, admin):
    """The name of a new role without rights, and the URL that logs in as it."""
    name = f"role_{admin.info.dbname}"
    admin.execute(f"CREATE ROLE {name} LOGIN")
    return name, postgres.replace("tester", name)


def fit(**arguments):
    return r2pipe.fit(sales(), **{"y": "units", "x": "price", "by": "store"} | arguments)


ATTACHMENTS = {
    "function best": "CREATE FUNCTION best() RETURNS float8 BEGIN ATOMIC SELECT max(r2) FROM m_summary; END",
    "index by_store": "CREATE INDEX by_store ON m_summary (store)",
    "column fit of table notes": "CREATE TABLE notes (id int, fit m_summary)",
    "column fits of table lists": "CREATE TABLE lists (id int, fits m_summary[])",
    "row-level security of m_summary": "ALTER TABLE m_summary ENABLE ROW LEVEL SECURITY",
    "policy mine on table m_summary": "CREATE POLICY mine ON m_summary USING (store = 1)",
    "constraint good on table m_summary": "ALTER TABLE m_summary ADD CONSTRAINT good CHECK (r2 >= 0)",
    "grant on m_summary.r2": "GRANT SELECT (r2) ON m_summary TO pg_monitor",
    "materialized view copy": "CREATE MATERIALIZED VIEW copy AS TABLE m_summary",
    "view typed": "CREATE VIEW typed AS SELECT CAST(NULL AS m_summary) AS fit",
    "trigger quiet on table m_summary": "CREATE TRIGGER quiet BEFORE UPDATE ON m_summary FOR EACH ROW "
    "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
}


def test_what_a_user_attached_is_named_and_nothing_changes(postgres, admin):
    (good := fit()).write(postgres, "m")
    admin.execute("; ".join(ATTACHMENTS.values()))
    good.write(postgres, "m")
    with pytest.raises(r2pipe.StoreError, match="must change") as error:
        fit(by="season").write(postgres, "m")
    assert [name for name in ATTACHMENTS if f"the {name}" not in str(error.value)] == []
    assert admin.execute("SELECT best(), (SELECT count(fit) FROM notes)").fetchone() == (
        good.summary["r2"].max(),
        0,
    )
    assert r2pipe.runs(postgres)["run_id"].to_list() == [good.run_id]


def test_added_columns_keep_everything_that_a_user_attached(postgres, admin, role):
    reader, url = role
    fit().write(postgres, "m")
    admin.execute(
        "CREATE INDEX by_store ON m_summary (store); ALTER TABLE m_summary ENABLE ROW LEVEL SECURITY; "
        "CREATE POLICY mine ON m_summary USING (store = 1); CREATE VIEW fits AS SELECT r2 FROM m_summary_history; "
        f"ALTER VIEW m_summary_history SET (security_invoker); GRANT SELECT ON m_summary TO {reader}"
    )
    for _ in range(2):
        (model := fit(by=["season", "store"])).write(postgres, "m")
        seen = Backend("postgres", url).query("SELECT season, store, r2 FROM m_summary ORDER BY season")
        assert_frame_equal(seen, model.summary.filter(store=1).select(seen.columns))
    assert admin.execute(
        "SELECT count(*), to_regclass('by_store') IS NOT NULL, "
        "(SELECT reloptions FROM pg_class WHERE relname = 'm_summary_history') FROM fits"
    ).fetchone() == (21, True, ["security_invoker=true"])


def test_a_new_table_keeps_its_owner_and_gains_no_default_grant(postgres, admin, role):
    fit().write(postgres, "m")
    admin.execute(
        f"ALTER TABLE m_summary OWNER TO {role[0]}; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC"
    )
    fit(by="season").write(postgres, "m")
    assert admin.execute(
        "SELECT tableowner, has_table_privilege('pg_monitor', 'm_summary', 'SELECT') FROM pg_tables "
        "WHERE tablename = 'm_summary'"
    ).fetchone() == (role[0], False)


def test_a_write_never_cascades_into_a_users_table(postgres, admin):
    fit().write(postgres, "m")
    admin.execute(
        "ALTER TABLE m_summary ADD UNIQUE (store); "
        "CREATE TABLE notes (store bigint REFERENCES m_summary (store) ON DELETE CASCADE); INSERT INTO notes VALUES (1)"
    )
    with pytest.raises(r2pipe.StoreError, match="constraint notes_store_fkey on table notes"):
        fit().write(postgres, "m")
    admin.execute(
        "ALTER TABLE notes DROP CONSTRAINT notes_store_fkey, "
        "ADD FOREIGN KEY (store) REFERENCES m_summary (store) INITIALLY DEFERRED"
    )
    fit().write(postgres, "m")
    assert admin.execute("TABLE notes").fetchall() == [(1,)]


def test_a_role_that_owns_only_an_empty_schema(admin, role):
    name, url = role
    admin.execute(f"CREATE SCHEMA analytics AUTHORIZATION {name}")
    (model := fit()).write(url, "analytics.m")
    assert_same_results(r2pipe.load(url, "analytics.m"), model, 0)

    admin.execute("ALTER TABLE analytics.m_summary ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    with pytest.raises(r2pipe.StoreError, match="Row-level security may hide rows"):
        fit().write(url, "analytics.m")


@pytest.mark.parametrize(
    ("source", "cause"),
    [("closed.t", "schema closed"), ("t", "table t"), ("SELECT * FROM t", "table t")],
)
def test_a_missing_privilege_is_named(admin, role, source, cause):
    admin.execute("CREATE SCHEMA closed; CREATE TABLE closed.t (x int, y int); CREATE TABLE t (x int, y int)")
    with pytest.raises(r2pipe.R2PipeError, match=f"permission denied for {cause}"):
        r2pipe.fit(source, "y", "x", connection=role[1])


def test_a_publication_of_all_tables(postgres, admin):
    admin.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    for _ in range(2):
        (model := fit()).write(postgres, "m", keep_runs=1)
    assert admin.execute("SELECT DISTINCT run_id FROM m_summary_history").fetchall() == [(model.run_id,)]


def test_a_large_fit_is_compiled_and_gives_the_same(postgres, monkeypatch, caplog):
    from r2pipe.engines import postgres as engine

    monkeypatch.setattr(engine, "_LARGE_ROWS", 100)
    monkeypatch.setattr(engine, "_JIT_COST", 0)
    with caplog.at_level("DEBUG", "r2pipe.sql"):
        model = Backend("postgres", postgres).fit(sales(), y="units", x="price", by="store")
    assert_same_results(model, fit())
    switches = [message.split(";")[0] for message in caplog.messages if "LOCAL jit " in message]
    assert switches[:4] == ["SET LOCAL jit TO DEFAULT", "SET LOCAL jit = off"] * 2
    assert switches[-1] == "SET LOCAL jit = off"


def test_a_pooler_in_transaction_mode(pgbouncer):
    import psycopg

    def sessions():
        with psycopg.connect(pgbouncer) as first, psycopg.connect(pgbouncer) as second:
            query = (
                "SELECT pg_backend_pid(), current_setting('lock_timeout'), current_setting('jit'), "
                "current_setting('extra_float_digits'), (SELECT count(*) FROM pg_class WHERE relpersistence = 't')"
            )
            return {each.execute(query).fetchone() for each in (first, second)}

    before, pooled = sessions(), Backend("postgres", pgbouncer)
    model = pooled.fit(sales(), y="units", x="price", by="store")
    assert_same_results(model, fit())
    model.write(pgbouncer, "m")
    assert r2pipe.load(pgbouncer, "m").predict_into(pgbouncer, "TABLE fitted_rows", "scored") == {"ok": 120}
    with pytest.raises(r2pipe.EngineError, match="division by zero"):
        model.predict_into(pgbouncer, "SELECT *, 1 / store AS bad FROM fitted_rows", "scored")
    assert sessions() == before
    assert len(before) == 2


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "SQL_ASCII"])
def test_a_database_in_another_encoding(postgres, admin, encoding):
    admin.execute(f"CREATE DATABASE {admin.info.dbname}_2 ENCODING {encoding} TEMPLATE template0")
    server = Backend("postgres", f"{postgres}_2")
    rows = sales().with_columns(pl.col("season").replace("winter", "Zürich").alias("città"))
    for arguments in ({"categorical": "città"}, {"by": "città", "where": "città <> 'Zürich'"}):
        model = server.fit(rows, y="units", x="price", **arguments)
        assert_same_results(model, r2pipe.fit(rows, y="units", x="price", **arguments))
        model.write(server.connection, "m")
        assert_same_results(r2pipe.load(server.connection, "m"), model, 0)
        assert_frame_equal(server.predict(model, rows), model.predict(rows))


def test_an_encoding_without_the_signs_of_our_own_text(postgres, admin):
    admin.execute(f"CREATE DATABASE {admin.info.dbname}_2 ENCODING WIN1251 TEMPLATE template0")
    model = r2pipe.fit(sales(1, 4).with_columns(city=pl.lit("Омск")), "units", ["price", "promo"], by="city")
    assert "R²" in "".join(model.findings["message"])
    model.write(f"{postgres}_2", "m")
    findings = r2pipe.load(f"{postgres}_2", "m").findings
    assert_frame_equal(
        findings, model.findings.with_columns(pl.col("message").str.replace_all("R²", "R-squared"))
    )


def test_unusual_columns_pass_through_in_any_date_style(postgres, admin, catchow):
    admin.execute(f"ALTER DATABASE {admin.info.dbname} SET DateStyle = 'German, DMY'")
    admin.execute(f"ALTER DATABASE {admin.info.dbname} SET IntervalStyle = 'iso_8601'")
    rows = (
        "SELECT 450 AS spend, DATE '01.02.2026' AS day, TIMESTAMPTZ '2026-02-01 09:00:00.5+09' AS moment, "
        "DATE 'infinity' AS until, TIMESTAMP '-infinity' AS since, ARRAY[1.5, 2] AS sizes, INTERVAL '2 days' AS wait"
    )
    scored = catchow.predict(rows, connection=postgres)
    assert scored.select("day", "moment", "sizes", "wait", "pred_status").row(0) == (
        dt.date(2026, 2, 1),
        dt.datetime(2026, 2, 1, 0, 0, 0, 500_000, dt.UTC),
        "{1.5,2}",
        dt.timedelta(days=2),
        "ok",
    )
    assert scored.select("until", "since").row(0) == (dt.date.max, dt.datetime.min)


def test_values_return_as_they_were_sent(postgres):
    frame = pl.DataFrame(
        {
            "text": ["", None, "\\.", 'a,"b"\r\n'],
            "double": [float("nan"), float("-inf"), 5e-324, None],
            "single": pl.Series([0.1, None, 3e38, -0.0], dtype=pl.Float32),
            "list": [[0.1, None, float("inf")], [], None, [1e-300]],
            "bytes": [b"", b"\x00\\", None, b"\xff"],
            "flag": [True, False, None, True],
            "exact": pl.Series([Decimal("1234567890123456789.01"), None, Decimal(0), Decimal(-1)]),
            "day": pl.Series([2**31 - 1, 1 - 2**31, None, 0]).cast(pl.Date),
            "moment": pl.Series([2**63 - 1, 1, None, -1]).cast(pl.Datetime("us", "UTC")),
            "clock": [dt.time(1, 2, 3, 4), None, dt.time(0), dt.time(23)],
            "wait": [dt.timedelta(days=-400, microseconds=1), None, dt.timedelta(0), dt.timedelta(hours=1)],
        }
    )
    with connect(postgres, Resources()) as engine:
        select = f"SELECT * FROM {engine.upload(frame)}"
        assert_frame_equal(engine.query(select), frame, check_exact=True)
        assert_frame_equal(pl.concat(engine.batches(select, 2)), frame, check_exact=True)
