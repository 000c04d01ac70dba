"""Every feature once, small and large, on a table unlike the one that the fit was tuned on."""

import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandera.polars as pa
import polars as pl
from timing import header, row

import r2pipe

BASE = {"y": "ln(units)", "x": ["ln(price)", "promo"], "by": ["store", "sku"]}
PROJECT = """\
database: project.duckdb
sources: {sales: {path: sales.parquet}}
regressions: {demand: {from: sales, y: ln(units), x: [ln(price), promo], by: [store, sku]}}
predictions: {scored: {regression: demand, from: sales}}
"""


def weekly_sales(rows):
    """Sorted by week, with text keys, dates, booleans and gaps: 200 weeks for each store and product."""
    rng, groups = np.random.default_rng(3), rows // 200
    i = pl.int_range(rows)
    return pl.select(
        store=pl.format("Store {}", i % groups // 10),
        sku=i % groups % 10,
        week=(18_000 + 7 * (i // groups)).cast(pl.Date),
        price=pl.Series(rng.uniform(2, 9, rows).round(2)),
        promo=pl.Series(rng.random(rows) < 0.2),
        w=pl.Series(rng.uniform(1, 3, rows)),
    ).with_columns(
        month=pl.col("week").dt.strftime("%b"),
        units=(200 / pl.col("price") ** 1.3 * pl.Series(rng.lognormal(0, 0.4, rows))).cast(pl.Int32)
        * pl.Series(rng.random(rows) > 0.01),
    )


def jobs(frame):
    frame.write_parquet("sales.parquet")
    Path("r2pipe.yml").write_text(PROJECT)
    model, other = r2pipe.fit("sales.parquet", **BASE), r2pipe.fit(frame, **BASE | {"x": "price"})
    contract = pa.DataFrameSchema(
        {"price": pa.Column(float, pa.Check.gt(0))}, unique=["store", "sku", "week"]
    )
    database = f"{frame.height}.duckdb"

    def fit(**arguments):
        return lambda: r2pipe.fit(frame, **BASE, **{"time": False} | arguments)

    def command(words):
        return lambda: subprocess.run(
            [sys.executable, "-m", "r2pipe", *words.split()], capture_output=True, check=True
        )

    def query(sql):
        with duckdb.connect(database, read_only=True) as connection:
            connection.execute(f"CREATE TEMP VIEW sales AS FROM 'sales.parquet'; {sql}").fetchall()

    return {
        "`fit`, which finds the time": lambda: r2pipe.fit(frame, **BASE),
        "with `time=False`": fit(),
        "with `weight`": fit(weight="w"),
        "with 12 categories": fit(categorical="month"),
        "with `holdout`": fit(holdout=0.2),
        "with `cluster`": fit(cluster="month"),
        "with `absorb`": fit(absorb="month"),
        "with `pool`": fit(pool="sku"),
        "with `window`": fit(time="week", window="52 weeks", every="13 weeks"),
        "with `diff` and `lag`": lambda: r2pipe.fit(
            frame, "diff(ln(units))", ["diff(ln(price))", "lag(promo)"], BASE["by"]
        ),
        "with a contract": fit(schema=contract),
        "`write`": lambda: model.write(database, "m"),
        "`load`": lambda: r2pipe.load(database, "m"),
        "`predict`": lambda: model.predict(frame),
        "`residuals`": lambda: model.residuals(frame),
        "`evaluate`": lambda: r2pipe.evaluate(frame, "units", "200 / price", BASE["by"]),
        "`compare`": lambda: r2pipe.compare({"a": model, "b": other}),
        "`explain`": model.explain,
        "`report`": lambda: model.report("report.html"),
        "`build`": r2pipe.build,
        "SQL: `m_predict` with `r2_score`": lambda: query(
            "SELECT r2_score(units, pred_original) FROM m_predict('sales') GROUP BY store"
        ),
        "CLI: `fit` and store": command(
            f"fit sales.parquet --y ln(units) --x price --by store --by sku --database {database} --name c"
        ),
        "CLI: `predict` to CSV": command(f"predict m sales.parquet --database {database} --output out.csv"),
        "CLI: `build`": command("build"),
    }


def run():
    timings = {}
    for rows in (10_000, 10_000, 5_000_000):  # The first round only warms the process.
        for name, job in jobs(weekly_sales(rows)).items():
            started = time.perf_counter()
            job()
            timings.setdefault(name, []).append(time.perf_counter() - started)
        for path in Path().glob("*.duckdb"):
            path.unlink()
    header("seconds", "10k rows, 50 groups", "5M rows, 25k groups")
    for name, (_, small, large) in timings.items():
        row(name, small, large)
