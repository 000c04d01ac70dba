"""Where a write goes, and that it goes nowhere else."""

import os
import random
import traceback

import duckdb
import polars as pl
import pytest
from helpers import Backend, assert_same_results, sales
from polars.testing import assert_frame_equal

import r2pipe
from r2pipe.engines import connect
from r2pipe.engines.base import Name
from r2pipe.settings import Resources

ARGUMENTS = {"y": "units", "x": "price", "by": "store"}
ROUNDS = int(os.environ.get("R2PIPE_TARGET_ROUNDS", "1"))
NAMES = ["scored", "sales", "tidy", "ads_summary", "ads_model", "ads_summary_history", "r2pipe_runs"]
PROJECT = """\
database: {database}
target_schema: dev
sources: {{sales: {{path: sales.parquet}}}}
regressions: {{ads: {{from: tidy, y: units, x: price, by: {by}}}}}
predictions: {{scored: {{regression: ads, from: tidy}}}}
"""


@pytest.fixture(scope="module")
def models():
    return [r2pipe.fit(sales(), "units", "price", by=by) for by in ("store", "season")]


def exercise(chance, models, session, database, folder):
    """Random steps in the schema dev, which is the current one of `session`. Yields after each."""
    (folder / "models").mkdir(exist_ok=True)
    sales().write_parquet(folder / "sales.parquet")
    published = []

    def write():
        model = r2pipe.fit(sales(), "units", "price", by=chance.choice(["store", "season"]))
        model.write(session, chance.choice(["ads", "dev.ads"]))
        published.append(model.run_id)

    def rollback():
        r2pipe.rollback(session, "ads", chance.choice(published))

    def predict_into():
        rows = "SELECT 1 AS store, 'winter' AS season, 5.0 AS price"
        assert chance.choice(models).predict_into(session, rows, "scored") == {"ok": 1}

    def build():
        (folder / "r2pipe.yml").write_text(
            PROJECT.format(database=database, by=chance.choice(["store", "season"]))
        )
        kind = chance.choice(["table", "view"])
        (folder / "models" / "tidy.sql").write_text(
            f"{{{{ config(materialized='{kind}') }}}} SELECT * FROM {{{{ ref('sales') }}}}"
        )
        r2pipe.build(folder)

    for step in [write, *chance.sample([write, rollback, predict_into, build] * 2, 8)]:
        step()
        yield step.__name__


def plant(chance, execute, places):
    """Users' tables and views with r2pipe's names, and one query that reads them all."""
    planted = [f"{place}.{name}" for place in places for name in NAMES]
    for name in planted:
        temporary = "TEMP" if name.startswith("temp.") else ""
        execute(f"CREATE {temporary} {chance.choice(['TABLE', 'VIEW'])} {name} AS SELECT '{name}' AS mine")
    return sorted(planted), " UNION ALL ".join(f"SELECT * FROM {name}" for name in planted)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_namesakes_survive_on_duckdb(models, database, seed):
    chance = random.Random(seed)
    with duckdb.connect(database) as session:
        session.execute("CREATE SCHEMA dev; ATTACH ':memory:' AS other; CREATE SCHEMA other.dev")
        planted, read = plant(
            chance, session.execute, ["warehouse.main", "other.main", "other.dev", "temp.main"]
        )
        session.execute("SET search_path = 'warehouse.dev,warehouse.main,other.dev'")
        for step in exercise(chance, models, session, database, database.parent):
            assert sorted(session.sql(read).pl()["mine"]) == planted, step
        assert session.sql(
            "SELECT DISTINCT pred_status FROM ads_predict('warehouse.dev.tidy')"
        ).fetchall() == [("ok",)]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_namesakes_survive_on_postgres(models, postgres, tmp_path, seed):
    chance, server = random.Random(seed), Backend("postgres", postgres)
    server.execute("CREATE SCHEMA dev; CREATE SCHEMA other")
    server.execute(f"ALTER DATABASE {postgres.rpartition('/')[2]} SET search_path = dev, public, other")
    planted, read = plant(chance, server.execute, ["public", "other"])
    for step in exercise(chance, models, postgres, postgres, tmp_path):
        assert sorted(server.query(read)["mine"]) == planted, step


@pytest.mark.xdist_group("spark")
def test_namesakes_survive_on_spark(models, spark):
    other = spark.catalog.currentDatabase() + "_other"
    spark.sql(f"CREATE DATABASE {other}")
    planted = ["scored", "ads_summary", f"{other}.scored", f"{other}.ads_summary"]
    for name in planted:
        spark.sql(f"CREATE {'' if '.' in name else 'TEMP'} VIEW {name} AS SELECT '{name}' AS mine")
    try:
        for _ in range(2):
            models[0].write(spark, "ads")
            models[0].predict_into(spark, "SELECT 1 AS store, 5.0 AS price", "scored")
        assert [spark.table(name).first().mine for name in planted] == planted
        assert_same_results(r2pipe.load(spark, "ads"), models[0], 0)
    finally:
        for name in planted[:2]:
            spark.catalog.dropTempView(name)


def test_a_transaction_publishes_all_of_its_objects_or_none(backend):
    def publish(publisher, value, fail):
        with publisher.transaction(Name("a"), Name("b")):
            with publisher.transaction(Name("a")):
                publisher.put("table", Name("a"), f"SELECT {value} AS x", "Managed by r2pipe (test).")
            publisher.put("view", Name("b"), f"SELECT {value} AS y", "Managed by r2pipe (test).")
            publisher.engine.execute("SELECT * FROM nowhere" if fail else "SELECT 1")

    with connect(backend.connection, Resources(), write=True) as engine:
        publish(engine.publisher, 1, fail=False)
        with pytest.raises(r2pipe.EngineError, match="nowhere"):
            publish(engine.publisher, 2, fail=True)
        assert engine.query("SELECT * FROM a, b").rows() == [(1, 1)]
        publish(engine.publisher, 3, fail=False)
        assert [engine.publisher.objects(None)[name].kind for name in "ab"] == ["table", "view"]
    assert backend.query("SELECT * FROM a, b").rows() == [(3, 3)]


@pytest.mark.parametrize("has_schema", [False, True])
def test_a_schema_named_like_its_file(models, tmp_path, has_schema):
    path, place = tmp_path / "analytics.duckdb", "analytics.analytics" if has_schema else "analytics"
    with duckdb.connect(path) as connection:
        connection.execute("CREATE SCHEMA analytics" if has_schema else "SELECT 1")
    for model in models:
        model.write(path, "analytics.ads")
    assert_same_results(r2pipe.rollback(path, "analytics.ads"), models[0], 0)
    with duckdb.connect(path) as connection:
        connection.register("plans", sales())
        assert connection.sql(f"SELECT count(*) FROM {place}.ads_summary_history").fetchall() == [(6,)]
        assert connection.sql(
            f"SELECT DISTINCT pred_status FROM {place}.ads_predict('plans')"
        ).fetchall() == [("ok",)]


@pytest.mark.parametrize(("name", "inside"), [("other.ads", "ads"), ("other.marts.ads", "marts.ads")])
def test_an_attached_database(models, database, name, inside):
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{database}' AS other; CREATE SCHEMA dev; USE dev")
        for model in models:
            model.write(connection, name)
        assert_same_results(r2pipe.load(connection, name), models[1], 0)
        assert connection.sql("SELECT current_database(), current_schema()").fetchall() == [("memory", "dev")]
        assert connection.sql("FROM duckdb_tables() WHERE database_name = 'memory'").fetchall() == []
        with pytest.raises(r2pipe.StoreError, match='Did you mean "other"'):
            model.write(connection, "othre.main.ads")
    with duckdb.connect(database) as connection:  # Here the catalog has another name.
        connection.register("plans", sales())
        assert connection.sql(f"SELECT count(*) FROM {inside}_summary_history").fetchall() == [(6,)]
        assert connection.sql(f"SELECT DISTINCT pred_status FROM {inside}_predict('plans')").fetchall() == [
            ("ok",)
        ]


@pytest.mark.parametrize(
    "target",
    [
        "host=db user=u password=hunter22",
        "host=/run/postgresql password=hunter22 dbname=a.db",
        "Data Source=db;Pwd=hunter22",
        "password=hunter22 proxy=http://x",
        "u:hunter22@db/sales",
        "md:sales?motherduck_token=hunter22",
        "jdbc:postgresql://db/sales?password=hunter22",
        "postgresql+psycopg://u:hunter22@db/sales",
        "postgresql:/u:hunter22@db/sales",
        ":memory:",
        "",
    ],
)
def test_a_connection_string_is_never_a_file(cli, tmp_path, monkeypatch, catchow, target):
    monkeypatch.setattr("r2pipe.engines.duckdb.DuckDBEngine.open", None)  # Nothing may even be tried.
    with pytest.raises(r2pipe.UsageError, match="Use a DuckDB file, postgresql://") as error:
        catchow.write(target, "m")
    run = cli("runs", "--database", target)
    assert run.code == 2
    assert "hunter22" not in "".join([*traceback.format_exception(error.value), run.out, run.err])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["env=prod.duckdb", "day=1/a.duckdb", "./run:1"])
def test_an_odd_file_name_is_still_a_file(tmp_path, monkeypatch, catchow, name):
    monkeypatch.chdir(tmp_path)
    catchow.write(name, "m")
    assert (tmp_path / name).is_file()


SETTINGS = {
    "integer_division": "true",
    "preserve_insertion_order": "false",
    "arrow_lossless_conversion": "true",
    "default_collation": "nocase",
    "default_order": "desc",
    "default_null_order": "nulls_first",
    "ieee_floating_point_ops": "false",
    "preserve_identifier_case": "false",
    "errors_as_json": "true",
}


def test_a_callers_settings_change_no_result_and_are_kept():
    rows = sales(4).with_columns(Key=pl.Series(["a", "A", "b", None]).gather(sales(4)["store"]), flag=True)
    arguments = ARGUMENTS | {
        "by": ["Key", "flag"],
        "where": "week / 2 > 3",
        "time": "week",
        "categorical": "season",
    }
    with duckdb.connect() as connection:
        session = Backend("duckdb", connection)
        session.create("sales", rows)
        connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SETTINGS.items()))
        before = connection.sql("SELECT name, value FROM duckdb_settings()").fetchall()
        model = r2pipe.fit("sales", connection=connection, **arguments)
        assert_same_results(model, r2pipe.fit(rows, **arguments))
        model.write(connection, "m")
        assert_same_results(r2pipe.load(connection, "m"), model, 0)
        assert_frame_equal(model.predict("sales", connection=connection), model.predict(rows))

        # The caller's own SQL means what it does to the caller.
        connection.execute("CREATE VIEW mine AS FROM sales WHERE season = 'WINTER' AND week / 20 = 0")
        expected = rows.filter(pl.col("week") < 20, season="winter").height
        for source in ("mine", "FROM sales WHERE season = 'WINTER' AND week / 20 = 0"):
            assert (
                r2pipe.fit(source, "units", "price", connection=connection).summary["n_obs"].item()
                == expected
            )
        assert connection.sql("SELECT name, value FROM duckdb_settings()").fetchall() == before


def test_predictions_keep_their_order_where_the_caller_does_not_ask_for_it(catchow):
    with duckdb.connect(config={"preserve_insertion_order": False, "threads": 4}) as connection:
        connection.execute(
            "CREATE TABLE plans AS SELECT range AS id, 450 AS spend FROM range(1000000) ORDER BY id"
        )
        stored = connection.sql("SELECT id FROM plans ORDER BY rowid").pl()["id"]
        assert catchow.predict("plans", connection=connection)["id"].equals(stored)


def test_a_view_with_a_rowid_column_is_still_a_view(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "r2pipe.yml").write_text("database: warehouse.duckdb")
    for value in (1, 2):
        (tmp_path / "models" / "numbered.sql").write_text(f"SELECT {value} AS rowid")
        r2pipe.build(tmp_path)
    assert Backend("duckdb", tmp_path / "warehouse.duckdb").query("FROM numbered").item() == 2


def test_an_infinite_date_passes_through_duckdb_as_one_that_can_be_printed(catchow):
    with duckdb.connect() as connection:
        rows = "SELECT 450 AS spend, DATE 'infinity' AS until, TIMESTAMPTZ '-infinity' AS since"
        scored = catchow.predict(rows, connection=connection)
    assert scored.select("until", "since").write_csv().split()[1].startswith("9999-12-31,0001-01-01T00:00:00")
