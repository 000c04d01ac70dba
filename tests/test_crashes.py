"""Builds that are killed, interrupted, starved of disk or run twice at once.

R2PIPE_CRASH_ROUNDS sets how many times each is tried.
"""

import os
import random
import signal
import subprocess
import sys
import time

import duckdb
import polars as pl
import pytest
from helpers import sales

import r2pipe

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

ROUNDS = int(os.environ.get("R2PIPE_CRASH_ROUNDS", "4"))
CONFIG = """\
database: warehouse.duckdb
export: out
keep_runs: 3
sources: {sales: {path: sales.parquet}}
regressions:
  first: {from: sales, y: units, x: price, by: store}
  second: {from: sales, y: units, x: [price, promo], by: store}
predictions: {scored: {regression: first, from: sales}}
"""
# The imports come first, so that the moments to strike at are spread over the build itself.
BUILD = """
import resource, sys
import r2pipe.pipeline
from r2pipe.cli import main
if size := int(sys.argv[2]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
print(flush=True)
main(["build", sys.argv[1]])
"""


def launch(folder, largest_file=0):
    return subprocess.Popen(
        [sys.executable, "-c", BUILD, folder, str(largest_file)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(folder)},
    )


def start(folder, largest_file=0):
    process = launch(folder, largest_file)
    process.stdout.readline()
    return process


@pytest.fixture
def project(tmp_path):
    (tmp_path / "r2pipe.yml").write_text(CONFIG)
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "slopes.sql").write_text(
        "{{ config(materialized='table') }} select slope, run_id from {{ ref('first_summary') }}"
    )
    sales(1000, 12).write_parquet(tmp_path / "sales.parquet")
    return tmp_path


def assert_whole(folder, killed=False):
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        for name in ("first", "second"):
            parts = [
                f"SELECT run_id FROM {name}_{table}"
                for table in ("summary", "coefficients", "ranges", "findings", "model")
            ]
            parts += ["SELECT pred_run_id FROM scored", "SELECT run_id FROM slopes"] * (name == "first")
            ((run_id,),) = connection.execute(
                " UNION ".join([*parts, f"SELECT pred_run_id FROM {name}_predict('sales')"])
            ).fetchall()
            assert connection.execute(
                "SELECT status FROM r2pipe_runs WHERE run_id = ?", [run_id]
            ).fetchall() == [("success",)]
            assert connection.execute(
                f"SELECT count(*) FROM {name}_summary_history WHERE run_id = ?", [run_id]
            ).fetchone() == (1000,)
        assert connection.execute("SELECT count(*) FROM scored").fetchone() == (12_000,)
        stored = connection.execute("SELECT run_id FROM first_summary").fetchone()[0]
    current = folder / "out" / "current"
    files = [*current.glob("first_*"), current / "scored.parquet"]
    (exported,) = {run_id for path in files for run_id in pl.read_parquet(path)[:, -1]}
    # Only a kill can come between a commit and the switch of the link.
    assert exported == stored or killed


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=lambda blow: blow.name)
def test_a_build_stopped_at_any_moment(project, blow):
    process, started = start(project), time.monotonic()
    process.communicate()
    duration, moments, stopped = time.monotonic() - started, random.Random(1), 0
    for _ in range(ROUNDS):
        process = start(project)
        time.sleep(moments.uniform(0, 0.9 * duration))
        process.send_signal(blow)
        process.communicate()
        stopped += process.returncode != 0
        assert_whole(project, killed=blow == signal.SIGKILL)
        r2pipe.build(project)
    assert stopped


def test_a_disk_that_fills(project):
    r2pipe.build(project)
    sizes = random.Random(2)
    for _ in range(ROUNDS):
        process = start(project, largest_file=sizes.randrange(2_000, 1_200_000))
        _, messages = process.communicate()
        assert process.returncode == 1
        assert "Traceback" not in messages
        assert_whole(project)
        r2pipe.build(project)


def test_two_builds_at_once_take_turns(project):
    for _ in range(rounds := max(ROUNDS // 4, 1)):
        builds = [launch(project), launch(project)]
        assert [(build.communicate(), build.returncode)[1] for build in builds] == [0, 0]
        assert_whole(project)
    assert r2pipe.runs(project / "warehouse.duckdb")["name"].to_list() == ["first", "second"] * 2 * rounds
