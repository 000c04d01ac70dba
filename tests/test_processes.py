"""Signals, threads and forks."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from helpers import Backend, assert_same_results, sales

import r2pipe
from r2pipe.engines import connect
from r2pipe.settings import Resources

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
ARGUMENTS = {"y": "units", "x": "price", "by": "store"}


def seconds_to_stop(work, has_begun=lambda: True):
    """How long `work` goes on after Ctrl-C."""
    pressed = []

    def press():
        while not has_begun():
            time.sleep(0.05)
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    (timer := threading.Timer(0.3, press)).daemon = True
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()
    return time.monotonic() - pressed[0]


@pytest.mark.parametrize("way", ["query", "materialize", "batches"])
@pytest.mark.parametrize("backend", ["duckdb", "postgres"], indirect=True)
def test_ctrl_c_stops_a_query(backend, way):
    # The first rows come at once, so a stream has begun by the time it stalls.
    slow = (
        "SELECT a FROM generate_series(0, 999999) AS t (a) WHERE a < 900000 UNION ALL "
        "SELECT a FROM generate_series(1, 100000) AS t (a), generate_series(1, 100000) AS u (b) "
        "WHERE sin(a * 1.0 + b) > 1"
    )
    with connect(backend.connection, Resources()) as engine:
        work = {"query": engine.query, "materialize": engine.materialize}.get(
            way, lambda sql: list(engine.batches(sql, 100_000))
        )
        assert seconds_to_stop(lambda: work(slow)) < 2
        assert engine.value("SELECT 1 AS one") == 1


HOLDING_COPIES = """
import pathlib, sys
import polars as pl
from r2pipe.engines import connect
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.settings import Resources
from r2pipe.writing import replacing

small = Resources(memory_limit="20MB", threads=1)
with (
    DuckDBEngine.private(small) as private,
    connect("out/warehouse.duckdb", small, write=True) as stored,
    replacing(pathlib.Path("out/scored.csv")) as draft,
):
    draft.write_text("rows")
    private.load(pl.LazyFrame({"secret": [1]}))
    for engine in (private, stored):
        engine.materialize("SELECT random() FROM range(4000000)")
    print(flush=True)
    private.query("SELECT count(*) FROM range(100000000000) WHERE hash(range) = 1")
"""


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL], ids=lambda blow: blow.name)
def test_no_copy_of_the_rows_outlives_a_process_for_good(tmp_path, monkeypatch, blow):
    def files():
        return {path for path in tmp_path.rglob("*") if path.is_file() and ".duckdb" not in path.suffixes}

    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    environment = os.environ | {"TMPDIR": str(temporary)}
    command = [sys.executable, "-c", HOLDING_COPIES]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            copies = files()
            assert len({path.parent for path in copies if path.suffix != ".lock"}) == 4
            model = r2pipe.fit(sales(), **ARGUMENTS)
            assert files() == copies  # Those of a living process are left alone.
        finally:
            process.send_signal(blow)
        assert process.wait(10) == -blow
    if blow == signal.SIGKILL:
        assert files() == copies
        model = r2pipe.fit(sales(), **ARGUMENTS)
        model.write(tmp_path / "out" / "warehouse.duckdb", "m")
        model.write(tmp_path / "out" / "other.duckdb", "m")
    assert files() == set()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_programs_own_sigterm_handler_stays():
    before = signal.signal(signal.SIGTERM, print)
    try:
        batches = r2pipe.fit(sales(), **ARGUMENTS).predict_batches(sales())
        next(batches)
        assert signal.getsignal(signal.SIGTERM) is print
        batches.close()
        assert signal.getsignal(signal.SIGTERM) is print
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("shared", ["file", "connection", "cursors"])
def test_threads_take_turns(database, shared):
    model = r2pipe.fit(sales(), **ARGUMENTS)
    with duckdb.connect() as connection:
        target = {"file": lambda: database, "connection": lambda: connection, "cursors": connection.cursor}[
            shared
        ]
        Backend("duckdb", target()).create("sales", sales())

        def work(name):
            r2pipe.fit("sales", connection=target(), **ARGUMENTS).write(target(), name)
            return r2pipe.load(target(), name)

        with ThreadPoolExecutor(3) as threads:
            for loaded in threads.map(work, "abc"):
                assert_same_results(loaded, model)
        assert r2pipe.runs(target())["current"].to_list() == [True] * 3


FORKING = """
import multiprocessing, r2pipe, polars as pl

def fit():
    return r2pipe.fit(pl.DataFrame({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}), "y", "x").n_fitted

fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(fit).get(20)
"""


def test_a_forked_child_is_told_to_spawn():
    run = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120)
    assert 'multiprocessing.get_context("spawn")' in run.stderr.splitlines()[-1]
