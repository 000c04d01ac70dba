"""What only Spark can get wrong. test_engines.py covers what every engine must do."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from helpers import ROOT, Backend, assert_same_results, need, sales
from test_processes import seconds_to_stop

import r2pipe
from r2pipe.engines import connect
from r2pipe.settings import Resources

pytestmark = pytest.mark.xdist_group("spark")
ARGUMENTS = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": "store"}


@pytest.fixture(params=["spark", "spark_connect"])
def session(request):
    return request.getfixturevalue(request.param)


def test_a_frame_in_and_a_frame_out(session):
    rows = sales().rename({"promo": "${a} {b}"})
    arguments = ARGUMENTS | {"x": ["ln(price)", "${a} {b}"]}
    frame, settings = session.createDataFrame(rows.to_arrow()).cache(), session.conf.getAll
    model = r2pipe.fit(frame, **arguments)
    assert_same_results(model, r2pipe.fit(rows, **arguments))
    assert model.predict(frame).groupBy("pred_status").count().collect() == [("ok", 120)]
    assert frame.storageLevel.useMemory
    assert session.conf.getAll == settings
    assert session.catalog.listTables() == []


def test_settings_are_restored_by_the_last_of_two_calls_at_once(session):
    setting, before = "spark.sql.constraintPropagation.enabled", session.conf.getAll
    with ExitStack() as first:
        first.enter_context(connect(session, Resources()))
        with connect(session, Resources()):
            first.close()
            assert session.conf.get(setting) == "false"
    assert session.conf.getAll == before
    assert session.conf.get(setting) == "true"


def test_a_session_that_refuses_settings_and_caches(spark_connect, monkeypatch):
    from pyspark.errors import AnalysisException

    def refuse(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS]")

    frame, sql = spark_connect.createDataFrame(sales().to_arrow()), spark_connect.sql
    monkeypatch.setattr(type(spark_connect.conf), "set", refuse)
    monkeypatch.setattr(
        spark_connect, "sql", lambda text: (refuse if text.startswith("CACHE") else sql)(text)
    )
    assert_same_results(r2pipe.fit(frame, **ARGUMENTS), r2pipe.fit(sales(), **ARGUMENTS))


def test_ctrl_c_cancels_the_job(session, spark_session):
    tracker = spark_session.sparkContext.statusTracker()
    slow = "SELECT sum(hash(id)) FROM range(1000000000000)"
    with connect(session, Resources()) as engine:
        assert seconds_to_stop(lambda: engine.fetch_native(slow), tracker.getActiveJobsIds) < 5
        assert (
            engine.fetch_native("SELECT count(*) FROM range(3)").item() == 3
        )  # The slow job would hold both cores.


def test_a_write_that_dies_at_any_step_leaves_a_whole_run(spark, monkeypatch):
    from r2pipe.engines.spark import SparkEngine

    good, new = (r2pipe.fit(sales(seed=seed), **ARGUMENTS) for seed in (0, 1))
    good.write(spark, "m")
    execute, backend = SparkEngine._execute, Backend("spark", spark)
    for fatal in (
        "INSERT INTO .*`r2pipe_ranges",
        "INSERT INTO .*`r2pipe_runs",
        "ALTER VIEW .*`m_ranges",
        "ALTER VIEW .*`m_summary",
    ):

        def dying(engine, native, fatal=fatal):
            if re.match(fatal, native):
                raise KeyboardInterrupt
            execute(engine, native)

        with monkeypatch.context() as patch:
            patch.setattr(SparkEngine, "_execute", dying)
            with pytest.raises(KeyboardInterrupt):
                new.write(spark, "m")
        assert_same_results(r2pipe.load(spark, "m"), good, 0)
        assert backend.query("SELECT count(*), count(DISTINCT run_id) FROM m_coefficients").row(0) == (9, 1)
    new.write(spark, "m")
    assert_same_results(r2pipe.load(spark, "m"), new, 0)
    assert backend.query("SELECT count(*) FROM m_summary_history").item() == 6


def test_a_failed_scoring_job_leaves_the_last_table(spark, catchow):
    backend = Backend("spark", spark)
    for spend in (300, 400, 500):
        catchow.predict_into(spark, f"SELECT {spend} AS spend", "scored")
    with pytest.raises(r2pipe.ExtrapolationError):
        catchow.predict_into(spark, "SELECT 900 AS spend", "scored", "error")
    assert backend.query("SELECT spend FROM scored").item() == 500
    assert len(spark.catalog.listTables()) == 3


CLUSTER = """
import sys
from helpers import assert_same_results, sales
from pyspark.sql import SparkSession
import r2pipe
from r2pipe.engines.spark import SparkEngine

builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", False)
spark = builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()
fetched, fetch = [], SparkEngine._fetch
SparkEngine._fetch = lambda engine, sql: fetched.append(fetch(engine, sql)) or fetched[-1]
SparkEngine._batches = None

rows = sales(20, 5000)
rows.write_parquet("rows.parquet")
arguments = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": "store", "time": "week", "categorical": "season"}
model = r2pipe.fit(spark.read.parquet("rows.parquet").repartition(4), **arguments)
assert_same_results(model, r2pipe.fit(rows, **arguments))
executors = spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
print(executors, max(frame.height for frame in fetched))
"""


def test_two_executor_processes_send_back_one_row_per_group_and_block(tmp_path):
    need("Spark", shutil.which("java"), module="pyspark")
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "tests"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }
    environment["SPARK_WORKER_DIR"] = str(tmp_path / "workers")
    run = subprocess.run(
        [sys.executable, "-c", CLUSTER],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert run.stdout.split() == ["2", str(20 * 12)], run.stderr[-3000:]
