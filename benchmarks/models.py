"""The models that people really fit, under default settings, against the best peer for each."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import peers
import polars as pl
import polars_ds
import statsmodels.api as sm
from tables import Case
from timing import header, race, row, seconds

import r2pipe

M = 1_000_000


def with_labels(case, **counts):
    rng = np.random.default_rng(1)
    return case.table().with_columns(
        **{name: rng.integers(count, size=case.rows) for name, count in counts.items()}
    )


def first_slope(model):
    return model.coefficients.filter(term="x0")["estimate"][0]


def robust_loop(frame, case, levels):
    """The first group's first slope, after fitting every group with HC3 errors."""
    slopes = {}
    for key, rows in frame.partition_by("g", as_dict=True).items():
        dummies = rows["level"].to_numpy()[:, None] == np.arange(1, levels)
        design = np.column_stack([rows[case.x].to_numpy(), np.ones(rows.height), dummies])
        fit = sm.OLS(rows["y"].to_numpy(), design).fit(cov_type="HC3")
        slopes[key] = fit.params[0], fit.bse, fit.rsquared
    return slopes[min(slopes)][0]


def against_python():
    header("rows, groups, terms", "", "r2pipe", "peer", "peer's time", "times the peer")
    for case, levels in [
        (Case(M // 2, 100, 2), 12),
        (Case(M // 2, 100, 2), 52),
        (Case(M // 10, 11, 2), 83),
        (Case(M // 2, 100, 20), 1),
        (Case(M // 2, 100, 50), 1),
    ]:
        frame = with_labels(case, level=levels)
        own = partial(r2pipe.fit, frame, "y", case.x, "g", categorical="level" if levels > 1 else None)
        own, peer = race({"r2pipe": own, "peer": partial(robust_loop, frame, case, levels)}).values()
        np.testing.assert_allclose(first_slope(own.result), peer.result, rtol=1e-6)
        name = f"and {levels} levels" * (levels > 1)
        row(case, name, own.seconds, "statsmodels loop, HC3", peer.seconds, peer.seconds / own.seconds)

    frame = (case := Case(2 * M, 700, 18)).table()
    own = partial(r2pipe.fit, frame, "y", case.x, "g", se="classical", diagnostics=False)
    own, peer = race({"r2pipe": own, "peer": partial(peers.with_polars_ds, frame, case)}).values()
    row(case, "classical, no checks", own.seconds, "polars-ds", peer.seconds, peer.seconds / own.seconds)


def in_r(job, frame, case):
    """A peer's seconds and its first slope."""
    frame.write_csv("rows.csv")
    script = Path(__file__).with_name("peers.R")
    return map(float, subprocess.check_output(["Rscript", script, job, "rows.csv", str(case.terms)]).split())


def against_r(case, name, frame, peer, job, *, share=1, **arguments):
    """A peer that would take minutes gets one `share` of the groups, and its time is multiplied."""
    own = race({"": partial(r2pipe.fit, frame, "y", case.x, "g", **arguments)})[""]
    if not shutil.which("Rscript"):
        return row(case, name, own.seconds, "Rscript is not installed", "", "")
    elapsed, first = in_r(job, frame.filter(pl.col("g") < case.groups / share) if share > 1 else frame, case)
    expected = own.result.pools["estimate"][0] if "pool" in arguments else first_slope(own.result)
    np.testing.assert_allclose(first, expected, rtol=1e-2 if "pool" in arguments else 1e-6)
    return row(case, name, own.seconds, peer, share * elapsed, share * elapsed / own.seconds)


def cures():
    header("rows, groups, terms", "", "r2pipe", "peer", "peer's time", "times the peer")
    absorbing = {"peer": "fixest", "job": "absorb", "absorb": "level", "cluster": "cluster"}
    for case, levels in ((Case(5 * M, 1, 3), 50_000), (Case(5 * M, 200, 3), 80)):
        frame = with_labels(case, level=levels, cluster=100)
        against_r(case, f"absorbing {levels:,} levels, clustered", frame, **absorbing)
    if (path := Path(os.environ.get("R2PIPE_DATA_DIR", ""), "orange-juice.parquet")).exists():
        logs = {"y": pl.col("units").log(), "x0": pl.col("price").log()}
        juice = pl.read_parquet(path).select(
            **logs, x1="deal", x2="feat", g="sku", level="store", cluster="week_no"
        )
        against_r(Case(juice.height, 11, 3), "orange juice, absorbing stores", juice, **absorbing)

    frame = (case := Case(2 * M, 10_000, 3)).table().with_columns(t=pl.int_range(pl.len()).over("g"))
    against_r(case, "with `time`", frame, "fixest, Newey-West", "newey_west", share=10, time="t")
    case = Case(300_000, 10_000, 1)
    against_r(
        case, "pooled", case.table().with_columns(pl.col("x0", "y") / 10 - 5), "lmer", "lmer", pool=True
    )

    frame = (case := Case(2000 * 2520, 2000, 3)).table()
    frame = frame.with_columns(g=pl.int_range(pl.len()) // 2520, t=pl.int_range(pl.len()) % 2520)
    fit = partial(r2pipe.fit, frame, "y", case.x, "g", time="t")
    added = seconds(partial(fit, window=252, every=21)) - seconds(fit)
    rolling = polars_ds.rolling_lin_reg(*case.x, target="y", window_size=252, add_bias=True)
    peer = seconds(lambda: frame.select(rolling.over("g")))
    row(case, "what windows of 252 every 21 add", added, "polars-ds, rolling", peer, peer / added)
