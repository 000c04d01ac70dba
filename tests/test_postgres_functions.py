"""The scoring functions and r2_score on PostgreSQL, as a SQL user meets them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import Backend, close, need, sales
from polars.testing import assert_frame_equal

import r2pipe
from r2pipe.guard.query import MOST_UNPACKED_TERMS


@pytest.fixture
def server(postgres):
    return Backend("postgres", postgres)


def test_psql_scores_with_only_select_and_execute(server, catchow):
    psql = shutil.which("psql") or max(Path("/usr/lib/postgresql").glob("*/bin/psql"), default=None)
    need("psql", psql)
    catchow.write(server.connection, "models.ads")
    server.create("weeks", pl.DataFrame({"spend": [450, 900], "orders": [30, 50]}))
    server.create("secret", pl.DataFrame({"spend": [450]}))
    analyst = f"analyst_{server.connection.rpartition('/')[2]}"
    server.execute(
        f"CREATE ROLE {analyst} LOGIN; REVOKE ALL ON DATABASE {server.connection.rpartition('/')[2]} FROM PUBLIC;"
        f"GRANT CONNECT ON DATABASE {server.connection.rpartition('/')[2]} TO {analyst};"
        f"REVOKE ALL ON ALL FUNCTIONS IN SCHEMA models FROM PUBLIC; GRANT USAGE ON SCHEMA models TO {analyst};"
        f"GRANT SELECT ON weeks, models.ads_model TO {analyst};"
        f"GRANT EXECUTE ON FUNCTION models.ads_predict, models.ads_residuals TO {analyst}"
    )
    catchow.write(server.connection, "models.ads")

    def ask(sql):
        url = server.connection.replace("tester", analyst)
        run = subprocess.run(
            [psql, "-XAtq", url, "-c", "BEGIN READ ONLY", "-c", sql], capture_output=True, text=True
        )
        return run.stdout.splitlines() or run.stderr.splitlines()[0]

    assert ask(
        "SELECT (input_row).spend, round(pred::numeric, 2), pred_reason FROM models.ads_predict(NULL::weeks) ORDER BY 1"
    ) == ["450|33.12|", "900||spend = 900 is above the fitted range 200 to 700"]
    assert ask(
        "SELECT round(max(pred)) FROM models.ads_predict(NULL::weeks, on_extrapolation => 'flag')"
    ) == ["57"]
    assert ask("SELECT round(sum(residual)::numeric, 2) FROM models.ads_residuals(NULL::weeks)") == ["-3.12"]
    assert ask("SELECT count(*) FROM models.ads_predict(NULL::weeks, 'error')") == (
        "ERROR:  r2pipe refused a row (out_of_range): spend = 900 is above the fitted range 200 to 700"
    )
    assert "on_extrapolation must be" in ask("SELECT models.ads_predict(NULL::weeks, 'it''s')")
    assert "name a table or view" in ask("SELECT models.ads_predict('weeks'::text)")
    assert "permission denied for table secret" in ask("SELECT models.ads_predict(NULL::secret)")


def test_a_view_follows_runs_with_new_levels_terms_and_outcomes(server):
    rows = sales().with_columns(row_id=pl.int_range(pl.len()))
    server.create("it's $$ 100%", rows)
    first = r2pipe.fit(rows.filter(pl.col("season") != "summer"), "units", "price", categorical="season")
    first.write(server.connection, "m")
    server.execute(
        """CREATE VIEW scored AS SELECT (input_row).row_id, s.* FROM m_residuals(NULL::"it's $$ 100%") s"""
    )
    for model in (
        first,
        r2pipe.fit(rows, "units", "price", categorical="season"),
        r2pipe.fit(rows, "ln(units)", ["ln(price)", "promo"], by="store", weight="w"),
    ):
        model.write(server.connection, "m")
        expected = model.residuals(rows).drop(rows.columns)
        scored = server.query(f"SELECT {', '.join(expected.columns)} FROM scored ORDER BY row_id")
        assert_frame_equal(scored, expected, rel_tol=1e-9)


def test_a_term_that_postgresql_lacks_stops_the_function_and_not_the_write(server):
    r2pipe.fit(sales(), "units", "gamma(price)").write(server.connection, "m")
    server.create("t", sales())
    with pytest.raises(r2pipe.EngineError, match="gamma is not supported"):
        server.query("SELECT * FROM m_predict(NULL::t)")


def test_users_functions_are_left_alone(server, catchow):
    for name in ("r2_score", "ads_residuals", "other_predict"):
        server.execute(f"CREATE FUNCTION {name}() RETURNS int LANGUAGE sql AS 'SELECT 7'")
    catchow.write(server.connection, "ads")
    with pytest.raises(r2pipe.StoreError, match="other_predict"):
        catchow.write(server.connection, "other")
    assert server.query("SELECT r2_score() + ads_residuals() + other_predict()").item() == 21


def test_r2_score(server, catchow):
    catchow.write(server.connection, "ads")
    cases = {
        "constant": ([0.3, 0.1 + 0.2], [4, 5], None),
        "empty": ([None], [1], None),
        "far": ([1e9 + 1, 1e9 + 2, 1e9 + 3], [1e9 + 1, 1e9 + 2, 1e9 + 4], 0.5),
        "huge": ([1, 1e200, 3e200, 2], [0, 0, 0, 0], None),
        "line": ([8, 10, 12, None, float("nan"), 1], [9, 10, 11, 3, 3, float("-inf")], 0.75),
        "tiny": ([0, 1e-200, 3], [1e-200, 0, 0], -0.5),
        "worse": ([1, 2, 3], [3, 2, 1], -3),
    }
    pairs = [(name, *pair) for name, (a, p, _) in cases.items() for pair in zip(a, p, strict=True)]
    server.create("t", pl.DataFrame(pairs, {"g": str, "a": float, "p": float}, orient="row"))
    scores = server.query("SELECT r2_score(a, p) FROM t GROUP BY g ORDER BY g")
    close(scores.to_series(), [expected for _, _, expected in cases.values()])


def test_long_numeric_ids_are_told_apart(server):
    server.execute(
        "CREATE TABLE t AS SELECT 1234567890123456789::numeric + i % 2 AS id, i AS x, i % 2 * 100 + sin(i) AS y "
        "FROM generate_series(1, 20) i"
    )
    model = r2pipe.fit("t", "y", "x", by="id", where="x % 2 = 0", connection=server.connection)
    model.write(server.connection, "m")
    assert model.predict_into(server.connection, "t", "scored") == {"ok": 10, "unknown_group": 10}
    for scored in (
        model.predict("t", connection=server.connection),
        server.query("SELECT (input_row).x, pred_status FROM m_predict(NULL::t)"),
    ):
        assert scored.sort("x")["pred_status"].to_list() == ["unknown_group", "ok"] * 10


@pytest.mark.parametrize("terms", [MOST_UNPACKED_TERMS, 100])
def test_the_widest_models_fit_in_a_function(server, terms):
    rows = pl.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, terms + 1)))
    y, *x = rows.columns
    model = r2pipe.fit(rows, y, [f"ln({name})" for name in x], margin="5%", se="classical", diagnostics=False)
    model.write(server.connection, "m")
    server.create("t", rows[:3])
    scored = server.query("SELECT residual FROM m_residuals(NULL::t)")
    close(scored["residual"].sort(), model.residuals(rows[:3])["residual"].sort())
