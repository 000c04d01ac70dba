"""The stored macros, from clients that have never heard of r2pipe."""

import json
import os
import shutil
import subprocess
import sys

import duckdb
import polars as pl
import pytest
from helpers import DATA, close, design_matrix, need, sales, statsmodels_fit

import r2pipe

CLIENT = """
import json, sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=True)
answers = []
for sql in sys.argv[2:]:
    try:
        answers.append(connection.sql(sql).fetchall())
    except duckdb.Error as error:
        answers.append(str(error).splitlines()[0])
assert "r2pipe" not in sys.modules
print(json.dumps([duckdb.__version__, *answers], default=str))
"""


@pytest.fixture(params=["current", "1.4"])
def client(request, database):
    """Runs queries on a read-only connection in another process."""
    environment = dict(os.environ)
    if request.param == "1.4":
        need("DuckDB 1.4 (R2PIPE_DUCKDB14_DIR)", folder := os.environ.get("R2PIPE_DUCKDB14_DIR"))
        environment["PYTHONPATH"] = folder

    def run(*queries):
        version, *answers = json.loads(
            subprocess.check_output([sys.executable, "-c", CLIENT, database, *queries], env=environment)
        )
        assert version.startswith("1.4") == (request.param == "1.4")
        return answers

    return run


def add_table(database, name, frame):
    with duckdb.connect(database) as connection:
        connection.from_arrow(frame.to_arrow()).create(name)


def test_the_guard_needs_no_python(catchow, database, client):
    catchow.write(database, "ads")
    weeks = "WITH weeks AS (FROM (VALUES (450), (900)) t(spend)) "
    default, flagged, failed, unknown = client(
        weeks + "SELECT round(pred, 2), pred_reason FROM ads_predict('weeks') ORDER BY spend",
        weeks + "SELECT round(max(pred), 2) FROM ads_predict('weeks', on_extrapolation := 'flag')",
        weeks + "SELECT count(*) FROM ads_predict('weeks', on_extrapolation := 'error')",
        weeks + "SELECT count(*) FROM ads_predict('weeks', on_extrapolation := 'clip')",
    )
    assert default == [[33.12, None], [None, "spend = 900 is above the fitted range 200 to 700"]]
    assert flagged == [[57.39]]
    assert "spend = 900 is above" in failed
    assert "on_extrapolation must be" in unknown


def test_agrees_with_statsmodels(database, client):
    def prepared(seed):
        return sales(1, seed=seed).with_columns(
            log=pl.col("price").log(),
            a=pl.col("season") == "summer",
            b=pl.col("season") == "winter",
            day=pl.col("week").cast(pl.Date),
        )

    rows, new, x = prepared(0), prepared(1), ["log", "week", "a", "b"]
    r2pipe.fit(rows, "units", ["ln(price)", "day"], by="store", categorical="season", margin="5%").write(
        database, "m"
    )
    add_table(
        database, "new_rows", pl.concat([new, new[:1].with_columns(price=0.0)]).cast({"store": pl.Int32})
    )
    scored, invalid = client(
        "SELECT pred, pred_low, pred_high, pred_leverage FROM m_predict('new_rows', on_extrapolation "
        ":= 'flag') WHERE price > 0 ORDER BY week",
        "SELECT pred_status FROM m_predict('new_rows') WHERE price = 0",
    )
    fit, design = statsmodels_fit(rows, "units", x), design_matrix(new, x)
    expected = fit.get_prediction(design)
    leverage = (design @ fit.normalized_cov_params * design).sum(axis=1)
    close(
        scored,
        list(zip(expected.predicted_mean, *expected.conf_int(obs=True).T, leverage, strict=True)),
        1e-8,
    )
    assert invalid == [["invalid_input"]]


def test_unsuitable_rows_name_the_column(database, client):
    rows = sales().with_columns(code=pl.lit("007"))
    r2pipe.fit(rows, "units", "price", by=["store", "code"]).write(database, "m")
    answers = client(
        *(
            f"WITH t AS (SELECT {columns}) SELECT count(*) FROM m_predict('t')"
            for columns in (
                "1 AS store, '007' AS code",
                "'1' AS store, '007' AS code, 5 AS price",
                "1 AS store, 7 AS code, 5 AS price",
                "1 AS store, '007' AS code, DATE '2026-01-05' AS price",
                "1 AS store, '007' AS code, 5 AS price, 0 AS pred",
            )
        )
    )
    for answer, expected in zip(
        answers,
        ['"price"', '"store" held numbers', '"code" held text', '"price" held numbers', "column pred"],
        strict=True,
    ):
        assert expected in answer


def test_r2_score(catchow, database, client):
    catchow.write(database, "ads")
    cases = {
        "line": ([8, 10, 12, None], [9, 10, 11, 3]),
        "worse": ([1, 2, 3], [3, 2, 1]),
        "constant": ([4, 4], [4, 5]),
        "far": ([1e9 + 1, 1e9 + 2, 1e9 + 3], [1e9 + 1, 1e9 + 2, 1e9 + 4]),
        "huge": ([1e200, 3e200], [0, 0]),
    }
    add_table(
        database,
        "t",
        pl.concat(
            [
                pl.DataFrame({"a": a, "p": p}, schema={"a": float, "p": float}).with_columns(g=pl.lit(g))
                for g, (a, p) in cases.items()
            ]
        ),
    )
    (scores,) = client("SELECT g, r2_score(a, p) FROM t GROUP BY g")
    assert dict(scores) == {
        "line": pytest.approx(0.75),
        "worse": pytest.approx(-3),
        "constant": None,
        "far": pytest.approx(0.5),
        "huge": None,
    }


def test_another_catalogs_tables_are_never_used(catchow, database, tmp_path):
    catchow.write(database, "ads")
    r2pipe.fit(DATA / "catchow.csv", "orders * 100", "spend").write(tmp_path / "mine.duckdb", "ads")
    shutil.move(database, renamed := tmp_path / "renamed.duckdb")
    query = "WITH w AS (SELECT 450 AS spend) SELECT round(pred) FROM {}ads_predict('w')"
    with duckdb.connect(tmp_path / "mine.duckdb") as connection:
        connection.execute(f"ATTACH '{renamed}' AS other (READ_ONLY)")
        assert connection.execute(query.format("")).fetchone() == (3312,)
        with pytest.raises(duckdb.CatalogException, match="needs USE of its database"):
            connection.execute(query.format("other.")).fetchone()
        assert connection.execute("USE other").execute(query.format("")).fetchone() == (33,)


def test_the_macro_gives_what_python_gives(database):
    rows = sales().with_columns(pl.when(pl.col("store") > 0).then("store"))
    model = r2pipe.fit(
        rows, "ln(units)", ["ln(price)", "promo"], by="store", categorical="season", weight="w"
    )
    model.write(database, "m")
    new = pl.concat([sales(5, seed=1), rows, rows])
    add_table(database, "t", new)
    with duckdb.connect(database, read_only=True) as connection:
        scored = connection.sql("FROM m_predict('t')").pl()
    assert scored.sort(pl.all()).equals(model.predict(new).sort(pl.all()))
    assert r2pipe.load(database, "m").predict(new).equals(model.predict(new))


def test_a_table_may_be_named_like_a_step_of_our_queries(catchow, database, client):
    catchow.write(database, "ads")
    names = [
        "observations",
        "terms",
        "models",
        "deviations",
        "coordinates",
        "predicted",
        "first_rows",
        "pairs",
    ]
    for name in names:
        add_table(database, name, sales())
        r2pipe.fit(name, "units", "price", "store", time="week", connection=database).write(database, "m")
        assert r2pipe.evaluate(name, "units", "price", connection=database)["n_obs"].item() == 120
    counts = client(*(f"SELECT count(pred) FROM m_predict('{name}')" for name in names))
    assert counts == [[[120]]] * len(names)
