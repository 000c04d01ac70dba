"""Times r2pipe and its peers side by side: python benchmarks/run.py [SUITE ...]

The suites `postgres` and `spark` run only when named. The first needs R2PIPE_POSTGRES_URL, a scratch database.
`cures` compares with R's fixest and lme4 if `Rscript` is there, and uses the orange juice data in R2PIPE_DATA_DIR.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import features
import models
import numpy as np
import peers
import polars as pl
from tables import Case
from timing import header, race, row, seconds

import r2pipe

M = 1_000_000
MAIN = [
    Case(10 * M, 1000, 1),
    Case(10 * M, 100_000, 1),
    Case(10 * M, 1000, 5),
    Case(10 * M, 100_000, 5),
    Case(2 * M, 1000, 20),
]


def ours(source, case, **arguments):
    return r2pipe.fit(source, y="y", x=case.x, by=case.by, **arguments)


def checked_race(case, contenders):
    """A race in which every contender must reach r2pipe's coefficients."""
    timings = race(contenders)
    expected = timings["r2pipe"].result.coefficients.filter(term="x0")
    for name, timing in timings.items():
        if isinstance(timing.result, pl.DataFrame):
            both = expected.join(timing.result.select(*case.by, "first"), on=case.by)
            assert both.height == expected.height, name
            np.testing.assert_allclose(both["first"], both["estimate"], rtol=1e-6, err_msg=name)
    return timings


def against_peers(cases):
    header(
        "rows, groups, terms",
        "source",
        "r2pipe",
        "`regr_*`",
        "polars-ds",
        "polars-statistics",
        "times the fastest",
        "sums by hand",
        "times those",
        "MB: r2pipe, fastest",
    )
    for case in cases:
        frame, connection = case.table(), duckdb.connect()
        connection.register("frame", frame)
        connection.execute("CREATE TABLE stored AS FROM frame; COPY stored TO 'rows.parquet'")
        ways = {
            "table": ("stored", "stored", connection.table("stored").pl),
            "Parquet": ("rows.parquet", "'rows.parquet'", partial(pl.scan_parquet, "rows.parquet")),
            "frame": (frame, "frame", frame.lazy),
        }
        for name, (source, relation, read) in ways.items():
            contenders = {
                "r2pipe": partial(
                    ours, source, case, diagnostics=False, se="classical", connection=connection
                ),
                "regr": partial(peers.regr, connection, relation, case),
                "ds": lambda read=read, case=case: peers.with_polars_ds(read(), case),
                "statistics": lambda read=read, case=case: peers.with_polars_statistics(read(), case),
                "by hand": partial(peers.regr_by_hand, connection, relation, case),
            }
            # DuckDB's aggregates take one term. Each Polars peer is timed where it has a chance, and on the frame.
            skipped = ["regr", "by hand"] if case.terms > 1 else ["ds"] * (name != "frame")
            skipped += ["statistics"] * (name != "frame" or case.keys != "integer")
            timings = checked_race(
                case, {key: work for key, work in contenders.items() if key not in skipped}
            )
            own, by_hand = timings.pop("r2pipe"), timings.pop("by hand", None)
            best = min(timings.values(), key=lambda timing: timing.seconds)
            row(
                case,
                name,
                own.seconds,
                *(timings[key].seconds if key in timings else "" for key in ("regr", "ds", "statistics")),
                f"{best.seconds / own.seconds:.2f}",
                *((by_hand.seconds, f"{by_hand.seconds / own.seconds:.2f}") if by_hand else ("", "")),
                f"{own.megabytes:.0f}, {best.megabytes:.0f}",
            )


def fit():
    against_peers(MAIN)


def keys():
    shapes = [(10 * M, 1000, 1), (10 * M, 1000, 5), (2 * M, 1000, 20)]
    against_peers(
        [Case(*shape, kind) for shape in shapes for kind in ("text", "long text", "two columns", "skewed")]
    )


def diagnostics():
    header(
        "rows, groups, terms",
        "default",
        "with `time`",
        "peer",
        "peer's time",
        "times the peer",
        "cost of `time`",
    )
    for case in [*MAIN[:4], Case(2 * M, 10_000, 3)]:
        frame = case.table().with_columns(t=pl.int_range(pl.len()).shuffle(1))
        name, peer = "polars-ds, no checks", partial(peers.with_polars_ds, frame, case)
        if case not in MAIN:
            name, peer = (
                "statsmodels loop, same checks",
                partial(peers.statsmodels_loop, frame, case, checks=True),
            )
        timings = checked_race(
            case,
            {
                "r2pipe": partial(ours, frame, case),
                "timed": partial(ours, frame, case, time="t"),
                "peer": peer,
            },
        )
        own, timed, other = (timing.seconds for timing in timings.values())
        row(case, own, timed, name, other, other / own, timed / own)


def scoring():
    header("rows, groups, terms", "through", "guarded", "bare join", "cost")
    for case in MAIN[:3]:
        frame, connection = case.table(1), duckdb.connect()
        (model := ours(case.table(), case)).write(connection, "m")
        connection.register("frame", frame)
        connection.execute(
            "CREATE TABLE new AS FROM frame; CREATE TABLE wide AS PIVOT m_coefficients ON term USING "
            "first(estimate) GROUP BY g"
        )
        line = " + ".join(['wide."(intercept)"', *(f"wide.{x} * new.{x}" for x in case.x)])
        bare = f"SELECT new.*, {line} AS pred FROM {{}} AS new LEFT JOIN wide USING (g)"
        ways = {
            "SQL, summing `pred`": [
                partial(connection.execute, f"CREATE OR REPLACE TABLE out AS SELECT sum(pred) FROM ({sql})")
                for sql in ("FROM m_predict('new')", bare.format("new"))
            ],
            "SQL, into a table": [
                partial(connection.execute, f"CREATE OR REPLACE TABLE out AS {sql}")
                for sql in ("FROM m_predict('new')", bare.format("new"))
            ],
            "Python": [partial(model.predict, frame), connection.sql(bare.format("frame")).pl],
        }
        for name, works in ways.items():
            guarded, plain = (timing.seconds for timing in race(dict(enumerate(works))).values())
            row(case, name, guarded, plain, guarded / plain)


def csv():
    header("rows, groups, terms", "r2pipe on the file", "`read_csv`, then the fit", "cost")
    for case in [MAIN[0], Case(10 * M, 1000, 3, "text")]:
        case.table().write_csv("rows.csv", float_precision=4)

        def by_hand(case=case):
            connection = duckdb.connect().execute("CREATE TABLE t AS FROM read_csv('rows.csv')")
            return ours("t", case, connection=connection)

        own, plain = (
            timing.seconds
            for timing in race({"file": partial(ours, "rows.csv", case), "plain": by_hand}).values()
        )
        row(case, own, plain, own / plain)


def memory():
    """Each job runs in a new process, so that the peak is its own."""
    header("job", "seconds", "peak MB")
    for name, rows, groups in (("10M", 10 * M, 1000), ("100M", 100 * M, 1000), ("many", 20 * M, M)):
        duckdb.execute(f"""COPY (SELECT (hash(i) % {groups})::INT AS g, hash(i, 1) % 100000 / 7 AS x,
            x + hash(i, 2) % 9999 AS y, i AS t FROM range({rows}) AS rows (i)) TO '{name}.parquet'""")
    fit = "r2pipe.fit('{}.parquet', 'y', 'x', 'g'{})"
    jobs = {
        "10M rows of Parquet, 1k groups": fit.format("10M", ""),
        "100M rows of Parquet, 1k groups": fit.format("100M", ""),
        '100M rows with `time`, `memory_limit="1GB"`': fit.format("100M", ", time='t', memory_limit='1GB'"),
        "20M rows in 1M groups, fitted and stored": fit.format("many", "") + ".write('many.duckdb', 'm')",
        "`r2pipe predict`, 10M rows to Parquet": "predict('10M')",
        "`r2pipe predict`, 100M rows to Parquet": "predict('100M')",
    }
    r2pipe.fit("10M.parquet", "y", "x", "g").write("w.duckdb", "m")
    script = """
import time, timing, r2pipe.api
from r2pipe.cli import app
def predict(name):
    app(f"predict m {{name}}.parquet --database w.duckdb --output out.parquet".split(), standalone_mode=False)
started = time.perf_counter()
{}
print(time.perf_counter() - started, timing.resident())
"""
    for name, job in jobs.items():
        elapsed, peak = subprocess.check_output(
            [sys.executable, "-c", script.format(job)], stderr=subprocess.DEVNULL
        ).split()
        row(name, float(elapsed), round(float(peak)))


def small():
    header("work", "seconds")
    case = Case(10_000, 20, 2)
    (frame := case.table()).write_csv("rows.csv")
    row("10,000 rows in a warm process", seconds(partial(ours, frame, case)))
    commands = {
        "`r2pipe fit` on them as CSV": "-m r2pipe fit rows.csv --y y --x x0 --x x1 --by g".split(),  # noqa: SIM905
        "importing the dependencies": [
            "-c",
            "import duckdb, fastexcel, jinja2, pandera.polars, pyarrow.parquet, pydantic, rich, "
            "scipy.special, sqlglot, typer, yaml",
        ],
        "`r2pipe --help`": ["-m", "r2pipe", "--help"],
    }
    for name, timing in race(
        {
            name: partial(subprocess.run, [sys.executable, *words], capture_output=True, check=True)
            for name, words in commands.items()
        }
    ).items():
        row(name, timing.seconds)


def on_engine(name, load, peer):
    header("rows, groups, terms", "diagnostics", f"r2pipe on {name}", "peer", "times the peer")
    for case in [Case(2 * M, 10_000, 3), Case(2 * M, 100, 3), Case(M, 50_000, 1), Case(M // 10, 5000, 1)]:
        source, connection = load(case.table())
        for checks in (False, True) if case.terms > 1 else (False,):
            own = partial(
                ours,
                source,
                case,
                connection=connection,
                diagnostics=checks,
                se="auto" if checks else "classical",
            )
            own, other = (
                t.seconds
                for t in checked_race(
                    case, {"r2pipe": own, "peer": partial(peer, source, case, checks)}
                ).values()
            )
            row(case, "on" if checks else "off", own, other, other / own)


def postgres():
    from adbc_driver_postgresql import dbapi

    with (
        dbapi.connect(url := os.environ["R2PIPE_POSTGRES_URL"], autocommit=True) as connection,
        connection.cursor() as cursor,
    ):

        def load(frame):
            cursor.adbc_ingest("r2pipe_benchmark", frame.to_arrow(), mode="replace")
            cursor.execute("ANALYZE r2pipe_benchmark")
            return "r2pipe_benchmark", url

        def fetch_and_loop(table, case, checks):
            cursor.execute(f"SELECT * FROM {table}")
            return peers.statsmodels_loop(pl.DataFrame(cursor.fetch_arrow_table()), case, checks)

        on_engine("PostgreSQL", load, fetch_and_loop)
        cursor.execute("DROP TABLE r2pipe_benchmark")


def spark():
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    builder = SparkSession.builder.master("local[*]").config("spark.sql.shuffle.partitions", os.cpu_count())
    session = (
        builder.config("spark.driver.memory", "4g")
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
        .getOrCreate()
    )

    def load(frame):
        frame.write_parquet(path := f"{frame['g'].max()}.parquet")
        return session.read.parquet(path), None

    on_engine("Spark", load, peers.apply_in_pandas)


DEFAULT = {
    "models": models.against_python,
    "cures": models.cures,
    "fit": fit,
    "keys": keys,
    "diagnostics": diagnostics,
    "scoring": scoring,
    "csv": csv,
    "memory": memory,
    "small": small,
    "features": features.run,
}

if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    for suite in sys.argv[1:] or DEFAULT:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            print(f"\n## {suite}")
            (DEFAULT | {"postgres": postgres, "spark": spark})[suite]()
