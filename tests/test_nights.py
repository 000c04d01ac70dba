"""Night after night, readers see one run, and it is the last good one.

R2PIPE_LONG_NIGHTS=1 runs all thirty nights on every store, and a longer random walk.
"""

import logging
import os
import random
import signal
import subprocess
import sys

import polars as pl
import pytest
from helpers import close, orange_juice, sales
from polars import col
from test_chains import Nightly

import r2pipe

LONG = bool(os.environ.get("R2PIPE_LONG_NIGHTS"))
FIRST_WEEK = 100
EVENTS = {
    4: "cut feed",
    7: "prices in cents",
    10: "new item",
    13: "late correction",
    16: "failing prediction",
    20: "rollback",
    22: "rollback",
}


def test_thirty_nights_of_orange_juice(tmp_path):
    juice = pl.read_parquet(orange_juice()).select(
        "store", "sku", "week", "week_no", "units", "price", "deal", "feat"
    )
    juice = juice if LONG else juice.filter(col("store") <= 8)
    new_item, corrected_store = juice["sku"].max(), juice["store"].min()
    nightly = Nightly(tmp_path)
    nightly.edit(
        "promo]\n    by: store\n    diagnostics: false", "deal, feat]\n    by: [store, sku]\n    time: week"
    )
    nightly.test(
        "{min_fitted_share: 0.85}, {max_moved_share: 0.2}, "
        """{table: coefficients, where: "term = 'ln(price)'", expect: median(estimate) < -1}"""
    )

    good = None
    for night in range(1, 31) if LONG else sorted({1, *EVENTS, 21, 30}):
        event, week = EVENTS.get(night), FIRST_WEEK + night
        tonight = col("week_no") == week
        rows = juice.filter(
            col("week_no") <= week, (col("sku") != new_item) | (col("week_no") >= FIRST_WEEK + 10)
        )
        if night >= 13:
            miscounted = (col("store") == corrected_store) & col("week_no").is_between(90, 95)
            rows = rows.with_columns(units=pl.when(miscounted).then(2 * col("units")).otherwise("units"))
        plans = rows.filter(tonight)
        if event == "failing prediction":
            plans = plans.with_columns(col("price") * 10)
        plans.write_csv(tmp_path / "plans.csv")

        if event == "cut feed":
            assert "max_lost_share is 0.5" in nightly.fails(rows.filter(col("week_no") > week - 8)[:30])
        elif event == "prices in cents":
            said = nightly.fails(
                rows.with_columns(price=pl.when(tonight).then(100 * col("price")).otherwise("price"))
            )
            assert "median(estimate) < -1" in said
        elif event == "failing prediction":
            assert "max_refused_share" in nightly.fails(rows)
        elif event == "rollback":
            # One store's sales are doubled, which no test minds, and someone notices in the morning.
            doubled = rows.with_columns(col("units") * (1 + (col("store") == corrected_store)))
            assert nightly.build(doubled) == nightly.shown() != good
            r2pipe.rollback(tmp_path, "demand")
        else:
            good, good_rows = nightly.build(rows), rows
        assert nightly.shown() == good, f"night {night}"

    expected = r2pipe.fit(
        good_rows, "ln(units)", ["ln(price)", "deal", "feat"], ["store", "sku"], time="week"
    )
    close(
        pl.read_parquet(tmp_path / "out/current/planned.parquet").sort("store", "sku")["pred"],
        expected.predict(plans.sort("store", "sku"))["pred"],
    )
    log = r2pipe.runs(nightly.database)
    assert ((log["status"] == "failed").sum(), log["rolled_back"].sum()) == (3, 2)


# Runs a command, and kills itself just before its statement of the given number.
DOOMED = """
import itertools, logging, os, signal, sys
from r2pipe.cli import main
numbers, log = itertools.count(1), logging.getLogger("r2pipe.sql")
log.setLevel(logging.DEBUG)
log.addFilter(lambda _: next(numbers) == int(sys.argv[1]) and os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[2:])
"""
MOVES = ["build", "build", "cut", "accept", "bad prediction", "rollback", "rollback", "kill", "kill rollback"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("backend", ["duckdb", "postgres"], indirect=True)
def test_any_sequence_of_nights(backend, tmp_path, caplog):
    """`standing` is the model: the runs that were published and not rolled back, each with its number of weeks."""
    nightly, choices = Nightly(tmp_path, backend), random.Random(backend.dialect)
    standing, undone = [(nightly.build(), 30)], set()
    with caplog.at_level(logging.DEBUG, "r2pipe.sql"):
        standing.append((nightly.build(), 30))
    statements = sum(record.name == "r2pipe.sql" for record in caplog.records)

    def killed(*command, latest):
        """The run that is left. The export follows the commit, so a kill between the two leaves it behind."""
        before, moment = nightly.shown(), choices.randint(latest // 2, latest)
        done = subprocess.run(
            [sys.executable, "-c", DOOMED, str(moment), *command], cwd=tmp_path, check=False
        )
        assert done.returncode in (0, -signal.SIGKILL)
        assert nightly.exported() in (before, nightly.stored())
        r2pipe.build(tmp_path, "plans")
        return nightly.shown()

    for move in (move for _ in range(6 if LONG else 1) for move in choices.sample(MOVES, len(MOVES))):
        weeks = standing[-1][1]
        few = sales(10, 12, seed=choices.randrange(99))
        nightly.plan(500.0 if move == "bad prediction" else 5.0)
        nightly.load(sales(10, 30, seed=choices.randrange(99)))
        if move == "build":
            standing.append((nightly.build(), 30))
        elif move == "bad prediction":
            nightly.fails(accept="demand")
        elif move == "cut" and weeks == 30:
            nightly.fails(few)
        elif move in ("cut", "accept"):
            standing.append((nightly.build(few, accept="demand" if move == "accept" else None), 12))
        elif move == "kill":
            if (left := killed("build", latest=statements)) != standing[-1][0]:
                assert left not in {*undone, *dict(standing)}
                standing.append((left, 30))
        elif len(standing) == 1:
            with pytest.raises(r2pipe.StoreError, match="no stored run before"):
                r2pipe.rollback(tmp_path, "demand")
        elif move == "rollback":
            r2pipe.rollback(tmp_path, "demand")
            undone.add(standing.pop()[0])
        elif killed("rollback", "demand", latest=statements * 2 // 3) != standing[-1][0]:
            undone.add(standing.pop()[0])

        assert nightly.shown() == standing[-1][0], move
        log = r2pipe.runs(nightly.backend.connection).filter(status="success")
        assert log.filter(~col("rolled_back"))["run_id"].to_list() == list(dict(standing))
        assert set(log.filter("rolled_back")["run_id"]) == undone
