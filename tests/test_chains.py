"""A bad night reaches no reader, and a rollback undoes a published one."""

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import Backend, close, sales
from test_project import Project

import r2pipe
from r2pipe.engines import connect
from r2pipe.engines.base import Name
from r2pipe.pipeline.export import Export
from r2pipe.pipeline.regression import fit_and_publish
from r2pipe.pipeline.settings import FitSettings
from r2pipe.settings import Resources
from r2pipe.sources.tables import open_table

CONFIG = """\
database: warehouse.duckdb
export: out
sources:
  raw: {path: sales.csv}
  plans: {path: plans.csv}
regressions:
  demand:
    from: weekly
    y: ln(units)
    x: [ln(price), promo]
    by: store
    diagnostics: false
    tests: []
predictions:
  planned: {regression: demand, from: plans, tests: [{max_refused_share: 0.5}]}
"""
MODELS = {
    "models/weekly.sql": "select * from {{ source('raw') }}",
    "models/totals.sql": (
        "{{ config(materialized='table') }} select pred_run_id as run_id, count(*) as n "
        "from {{ ref('planned') }} group by pred_run_id"
    ),
}


class Nightly(Project):
    """One chain: a regression, its predictions, and a model of those."""

    def __init__(self, folder, backend=None):
        self.folder, self.database = folder, folder / "warehouse.duckdb"
        self.write({"r2pipe.yml": CONFIG, **MODELS})
        self.backend = Backend("duckdb", self.database)
        if backend and backend.dialect != "duckdb":
            self.backend = backend
            self.edit("warehouse.duckdb", "spark" if backend.dialect == "spark" else backend.connection)
        self.load(sales(10, 30))
        self.plan(5.0)

    def plan(self, price):
        pl.DataFrame({"store": range(10), "price": price, "promo": 0.0}).write_csv(self.folder / "plans.csv")

    def test(self, tests):
        self.edit("tests: []", f"tests: [{tests}]")

    def build(self, rows=None, **options):
        """The regression's new run."""
        if rows is not None:
            self.load(rows)
        results = r2pipe.build(self.folder, **options)
        return next(result.run_id for result in results if result.name == "demand")

    def fails(self, rows=None, **options):
        """All that a build says which fails, and changes nothing that readers see."""
        before = self.shown()
        with pytest.raises(r2pipe.BuildError) as error:
            self.build(rows, **options)
        assert self.shown() == before
        return "\n".join([*(result.message for result in error.value.results), str(error.value)])

    def stored(self):
        tables = ["demand_summary", "demand_coefficients", "demand_model", "demand_wide", "totals"]
        parts = [f"SELECT run_id FROM {table}" for table in tables]
        return self.backend.query(" UNION ".join([*parts, "SELECT pred_run_id FROM planned"])).item()

    def exported(self):
        files = (self.folder / "out/current").glob("[dp]*.parquet")
        (run_id,) = {run_id for file in files for run_id in pl.read_parquet(file)[:, -1]}
        return run_id

    def shown(self):
        """The one run in the tables, the predictions, the model of them, and the export."""
        run_id = self.stored()
        assert self.exported() == run_id
        return run_id


@pytest.fixture
def nightly(tmp_path):
    return Nightly(tmp_path)


def in_cents(rows):
    return rows.with_columns(
        price=pl.when(pl.col("week") > 25).then(100 * pl.col("price")).otherwise("price")
    )


def test_a_chain_changes_together_or_not_at_all(backend, tmp_path):
    nightly = Nightly(tmp_path, backend)
    counts = "select (select count(distinct run_id) from {{ ref('demand_summary_history') }}) as runs, run_id"
    nightly.write(
        {"models/seen.sql": "{{ config(materialized='table') }}" + counts + " from {{ ref('demand_wide') }}"}
    )
    first = nightly.build()
    nightly.plan(500.0)
    said = nightly.fails(sales(10, 30, seed=1))
    assert "max_refused_share is 0.5, and 10 of 10 rows are not ok" in said
    assert said.endswith("Published: raw, plans, weekly. Kept as before: demand, seen, planned, totals.")
    assert nightly.backend.query("SELECT DISTINCT run_id FROM demand_summary_history").item() == first
    log = r2pipe.runs(nightly.backend.connection)
    assert log["status"].to_list() == ["success", "failed"]
    assert log["error"][1].startswith("planned failed: Test failed: max_refused_share")

    nightly.plan(5.0)
    second = nightly.build()
    assert nightly.shown() == second != first
    assert nightly.backend.query("SELECT DISTINCT * FROM seen").rows() == [(2, second)]
    assert r2pipe.rollback(tmp_path, "demand").run_id == nightly.shown() == first


def test_an_unrelated_chain_goes_on_and_one_that_shares_a_model_does_not(nightly):
    nightly.edit(
        "regressions:", "regressions:\n  other: {from: weekly, y: units, x: promo, diagnostics: false}"
    )
    nightly.build()
    nightly.plan(500.0)
    assert "Published: raw, plans, weekly, other. Kept as before: demand, planned, totals." in nightly.fails()
    other = r2pipe.load(nightly.database, "other").run_id
    assert pl.read_parquet(nightly.folder / "out/current/other_summary.parquet")["run_id"].item() == other

    nightly.write(
        {"models/both.sql": "select o.r2 from {{ ref('other_summary') }} o, {{ ref('demand_summary') }}"}
    )
    assert "Not yet built: both." in nightly.fails()
    assert r2pipe.load(nightly.database, "other").run_id == other


def test_an_export_that_cannot_be_written_holds_its_chain_back(nightly):
    first = nightly.build()
    (nightly.folder / "file").touch()
    nightly.edit("export: out", "export: file/out")
    assert "Cannot export" in nightly.fails()
    assert nightly.shown() == first


def test_a_link_that_fails_after_the_commit_is_no_failure_of_the_chain(nightly, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    first = nightly.build()
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.symlink_to", refuse)
        with pytest.raises(
            r2pipe.BuildError, match=r"failed at export\. Published: .*demand, planned, totals\.$"
        ):
            nightly.build()
    assert nightly.stored() != nightly.exported() == first
    r2pipe.build(nightly.folder, "plans")
    assert nightly.shown() != first


def test_selecting_a_regression_takes_its_chain_along(nightly):
    first = nightly.build()
    assert nightly.build(select="demand") == nightly.shown() != first


def test_a_cut_feed_is_stopped_by_default_until_it_is_accepted(nightly, cli):
    nightly.test("{min_fitted_share: 0.95}")
    nightly.build()
    said = nightly.fails(sales(10, 30)[:5])
    assert "max_lost_share is 0.5, and 295 of 300 usable rows of the published run are lost" in said
    assert "build with --accept demand" in said

    nightly.edit(", tests: [{max_refused_share: 0.5}]", "")
    assert cli("build", "--accept", "demnd").code == 2
    assert cli("build", "--accept", "demand").code == 0
    last = r2pipe.runs(nightly.database).row(-1, named=True)
    assert (last["run_id"], last["n_groups"]) == (nightly.shown(), 1)
    assert "295 of 300" in last["accepted"]
    nightly.build()
    assert r2pipe.runs(nightly.database)["accepted"][-1] is None


def test_accept_passes_no_other_test(nightly):
    nightly.test("{expect: n_obs > 10}")
    nightly.build()
    assert "expect n_obs > 10 is false" in nightly.fails(sales(10, 6), accept="demand")
    assert r2pipe.runs(nightly.database)["accepted"][-1] is None


def test_groups_can_be_lost_while_rows_are_not(nightly):
    nightly.build()
    renamed = sales(10, 30).with_columns(pl.col("store").replace(range(6), range(100, 106)))
    assert "6 of 10 fitted groups of the published run are lost" in nightly.fails(renamed)


def test_new_settings_turn_the_default_off_but_not_a_test_that_is_given(nightly):
    nightly.build()
    nightly.edit("    by: store\n", "    by: store\n    where: week < 14\n")
    nightly.build()
    nightly.edit("week < 14", "week < 12")
    nightly.test("{max_lost_share: 0.1}")
    assert "max_lost_share is 0.1, and 20 of 140 usable rows" in nightly.fails()


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("{max_moved_share: 0.2}", "10 of 10 groups have a numeric term that moved"),
        (
            """{table: coefficients, where: "term = 'ln(price)'", expect: median(estimate) < -1}""",
            """expect median(estimate) < -1 where term = 'ln(price)' is not true: median("estimate") = -0.""",
        ),
    ],
)
def test_prices_in_cents(nightly, test, message):
    nightly.test(test)
    nightly.build(sales(10, 30).filter(pl.col("week") < 29))
    nightly.build(sales(10, 30))
    assert message in nightly.fails(in_cents(sales(10, 30)))


def test_only_new_warnings_count_against_a_run(nightly):
    def curved(stores):
        rows = sales(10, 60)
        return rows.with_columns(
            pl.col("units") * (8 * (pl.col("store") < stores) * (pl.col("price").log() - 1.5) ** 2).exp()
        )

    nightly.edit("diagnostics: false", "diagnostics: true")
    nightly.test("{max_warned_share: 0.1}")
    for _ in range(2):
        nightly.build(curved(4))
    before, after = (
        set(
            r2pipe.fit(curved(stores), "ln(units)", ["ln(price)", "promo"], "store").summary.filter(
                pl.col("n_warnings") > 0
            )["store"]
        )
        for stores in (4, 10)
    )
    assert len(before) > 1
    assert f"{len(after - before)} of 10 groups have a new warning" in nightly.fails(curved(10))


def test_expect_with_aggregates_on_rows(backend, tmp_path):
    nightly, prices = Nightly(tmp_path, backend), sales(10, 30).filter(store=3)["price"]
    tests = [
        f'{{where: store = 3, expect: "abs(median(price) - {prices.median()}) < 1e-9 and count(*) = 30"}}',
        "{where: store = 3, expect: price > 0 and store = 3}",
        "{where: store = 77, expect: max(price) < 10}",
        "{expect: count(distinct store) > 10}",
    ]
    nightly.edit("sales.csv}", f"sales.csv, tests: [{', '.join(tests)}]}}")
    with pytest.raises(r2pipe.BuildError) as error:
        r2pipe.build(tmp_path, "raw")
    assert error.value.results[0].message == (
        'Test failed: expect max(price) < 10 where store = 77 is not true: max("price") = NULL; '
        'expect count(distinct store) > 10 is not true: count(DISTINCT "store") = 10.'
    )


def test_a_group_with_only_its_category_left_is_not_counted_as_fitted(nightly):
    nightly.edit("x: [ln(price), promo]", "x: ln(price)\n    categorical: season")
    nightly.test("{min_fitted_share: 0.9}")
    nightly.load(sales(10, 30).with_columns(price=pl.when(pl.col("store") < 4).then(5.0).otherwise("price")))
    with pytest.raises(r2pipe.BuildError) as error:
        r2pipe.build(nightly.folder, "+demand")
    assert "6 of 10 groups were fitted, not counting 4" in error.value.results[2].message


def test_a_model_with_tests_keeps_its_last_good_rows(nightly):
    nightly.edit("regressions:", "models: {weekly: {tests: [{expect: price < 50}]}}\nregressions:")
    nightly.build()
    assert "Kept as before: weekly, demand" in nightly.fails(in_cents(sales(10, 30)))
    assert nightly.query("SELECT max(price) < 50 FROM weekly") == [(True,)]
    nightly.build(select="demand")
    assert r2pipe.load(nightly.database, "demand").ranges.filter(term="price")["max_value"].max() < 50


def test_a_view_from_before_its_tests_shows_no_rows_that_fail_them(nightly):
    nightly.build()
    nightly.load(in_cents(sales(10, 30)))
    r2pipe.build(nightly.folder, "raw")
    nightly.edit("regressions:", "models: {weekly: {tests: [{expect: price < 50}]}}\nregressions:")
    assert "Views emptied until their tests pass: weekly." in nightly.fails(select="demand")
    assert nightly.query("SELECT count(*) FROM weekly") == [(0,)]


def test_a_view_is_not_emptied_by_a_failure_that_is_not_its_rows(nightly):
    nightly.build()
    nightly.edit("regressions:", "models: {weekly: {tests: [{expect: price < 50}]}}\nregressions:")
    (nightly.folder / "sales.csv").unlink()
    assert "Views not built again: weekly." in nightly.fails()
    assert nightly.query("SELECT count(*) FROM weekly") == [(300,)]


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_a_reader_is_neither_blocked_nor_shown_a_chain_before_its_end(backend, tmp_path, monkeypatch):
    nightly, seen = Nightly(tmp_path, backend), []
    first, write = nightly.build(), Export.write

    def look_first(*arguments):
        seen.append(nightly.shown())
        write(*arguments)

    monkeypatch.setattr(Export, "write", look_first)
    assert nightly.build() != first
    assert seen == [first]


def test_a_table_read_in_place_is_tested_whatever_is_selected(nightly):
    nightly.edit("{path: sales.csv}", "{table: landed, tests: [{expect: price < 50}]}")
    nightly.backend.create("landed", sales(10, 30))
    nightly.build()
    nightly.backend.create("landed", in_cents(sales(10, 30)))
    assert "expect price < 50 is false in 40 rows" in nightly.fails(select="demand")


def test_a_rollback_never_returns_to_a_run_that_was_rolled_back(nightly, cli):
    good, bad = nightly.build(), nightly.build(in_cents(sales(10, 30)))
    run = cli("rollback", "demand")
    assert "Published: demand, planned, totals." in run.err
    assert nightly.shown() == good
    later = nightly.build(sales(10, 30))
    assert r2pipe.diff(nightly.database, "demand").is_empty()
    assert r2pipe.diff(nightly.database, "demand", after=bad).height
    assert cli("rollback", "demand").code == 0
    assert nightly.shown() == good
    assert r2pipe.runs(nightly.database)["rolled_back"].to_list() == [False, True, True]
    assert "rolled_back" in cli("runs").out
    assert nightly.query("SELECT action, run_id FROM r2pipe_publications ORDER BY number") == [
        ("publish", good), ("publish", bad), ("rollback", good), ("publish", later), ("rollback", good),
    ]  # fmt: skip
    assert "no stored run before" in cli("rollback", "demand").err
    assert cli("rollback", "demand", "--run-id", later).code == 0
    assert nightly.shown() == later


def test_rows_that_an_older_run_refuses_do_not_block_going_back_to_it(nightly, cli):
    good = nightly.build()
    nightly.plan(300.0)
    nightly.build(in_cents(sales(10, 30)))
    assert "10 of 10 rows are not ok" in cli("rollback", "demand").err
    assert nightly.shown() == good


def test_keep_runs_deletes_rolled_back_runs_first(database):
    good, bad, later = (r2pipe.fit(sales(seed=seed), "units", "price") for seed in range(3))
    for model in (good, bad):
        model.write(database, "m")
    r2pipe.rollback(database, "m")
    later.write(database, "m", keep_runs=2)
    assert r2pipe.rollback(database, "m").run_id == good.run_id


def test_outside_a_project_a_rollback_names_the_predictions_left_behind(backend, caplog):
    rows = backend.create("sales", sales())
    first, second = (r2pipe.fit(sales(seed=seed), "units", "price") for seed in range(2))
    for model, table in ((first, "early"), (second, "elsewhere.late")):
        model.write(backend.connection, "m")
        model.predict_into(backend.connection, rows, table)
    r2pipe.rollback(backend.connection, "m")
    assert caplog.messages == [
        "These still hold the predictions of another run, so score them again: elsewhere.late."
    ]
    backend.execute("DROP SCHEMA elsewhere CASCADE")


def test_diff_tells_an_unfitted_group_from_one_that_is_gone(database, cli):
    later = sales(4).filter(pl.col("store") > 0, (pl.col("store") > 1) | (pl.col("week") < 2))
    for rows in (sales(4), later.with_columns(pl.col("units") + 9 * pl.col("promo") + pl.col("price") * 5)):
        r2pipe.fit(rows, "units", ["price", "promo"], "store").write(database, "m")
    assert r2pipe.diff(database, "m", term="Promo").select("store", "change", "term").rows() == [
        (0, "group_removed", None), (1, "group_unfitted", None), (2, "moved", "promo"), (3, "moved", "promo"),
    ]  # fmt: skip
    assert "price" not in cli("diff", "m", "--database", database, "--term", "promo").out
    assert 'Did you mean "price"' in cli("diff", "m", "--database", database, "--term", "prize").err


def test_one_regression_on_an_open_connection():
    settings = FitSettings(y="units", x="price", by="store")
    with connect(connection := duckdb.connect(), Resources()) as engine:
        rows = engine.upload(sales())

        def build(where, invocation_id):
            source = open_table(engine, f"SELECT * FROM {rows} WHERE {where}")
            return fit_and_publish(engine, Name("m"), source, settings, invocation_id=invocation_id)

        assert build("true", "one").message.startswith("3 of 3 groups fitted")
        with pytest.raises(r2pipe.DataError, match="max_lost_share"):
            build("store = 0", "two")
    log = r2pipe.runs(connection).select("invocation_id", "status", "current")
    assert log.rows() == [("one", "success", True), ("two", "failed", False)]
    slope = np.polyfit(*sales().filter(store=0).select("price", "units"), 1)[0]
    close(r2pipe.load(connection, "m").summary["slope"][0], slope)
