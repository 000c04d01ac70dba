"""Projects: the graph, tests, secrets, export and mistakes."""

import json
import logging
import re
import shutil
import textwrap

import duckdb
import polars as pl
import pytest
from helpers import Backend, close, sales

import r2pipe
from r2pipe.settings import Resources
from r2pipe.store.location import as_fitted, run_before

CONFIG = """\
database: warehouse.duckdb
vars: {last_week: 99}
sources:
  raw: {path: sales.csv}
regressions:
  demand:
    from: weekly
    y: ln(units)
    x: [ln(price), promo]
    by: store
predictions:
  planned: {regression: demand, from: plans}
"""
FILES = {
    "models/weekly.sql": "select * from {{ source('raw') }} where week <= {{ var('last_week') }};",
    "models/plans.py": (
        "import polars as pl\n\ndef model(ctx):\n    return "
        "ctx.ref('weekly').lazy().with_columns(pl.col('price') * 1.1)\n"
    ),
    "models/marts/apart.sql": "{{ config(materialized='table') }} select 1 as one",
    "contracts.py": """\
        import pandera.polars as pa

        class Sales(pa.DataFrameModel):
            store: int
            price: float = pa.Field(gt=0)
        """,
}


class Project:
    def __init__(self, folder):
        self.folder, self.database = folder, folder / "warehouse.duckdb"
        self.write({"r2pipe.yml": CONFIG, **FILES})
        self.load(sales())

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))

    def edit(self, old, new, file="r2pipe.yml"):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new, 1))

    def load(self, rows):
        rows.write_csv(self.folder / "sales.csv")

    def query(self, sql):
        with duckdb.connect(self.database, read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def outcomes(self, field="status"):
        results = json.loads((self.folder / "target" / "run_results.json").read_text())["results"]
        return {result["name"]: result[field] for result in results}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_starter_project_builds(cli):
    assert cli("init", "demo").code == 0
    run = cli("build", "demo")
    assert (run.code, run.err.count("\n")) == (0, 6)
    assert "142 of 142 groups fitted" in run.err
    assert cli("init", "demo").code == 2


def test_a_project_on_every_engine(backend, tmp_path):
    project = Project(tmp_path)
    if backend.dialect == "duckdb":
        backend = Backend("duckdb", project.database)
    else:
        project.edit("warehouse.duckdb", "spark" if backend.dialect == "spark" else backend.connection)
    project.edit("{path: sales.csv}", '{path: sales.csv, schema: "contracts:Sales", on_invalid: quarantine}')
    project.edit("vars:", "export: out\ntarget_schema: nightly\nvars:")
    project.write(
        {
            "models/slopes.sql": "select store, estimate from {{ ref('demand_coefficients') }} where term = 'promo'"
        }
    )
    project.load(pl.concat([sales(), sales()[:2].with_columns(price=-1.0)]))
    for last_week in (99, 29):
        r2pipe.build(tmp_path, vars={"last_week": last_week})

    expected = r2pipe.fit(sales(), "ln(units)", ["ln(price)", "promo"], "store", where="week <= 29")
    slopes = backend.query("SELECT estimate FROM nightly.slopes ORDER BY store")["estimate"]
    assert slopes.to_list() == pytest.approx(expected.coefficients.filter(term="promo")["estimate"].to_list())
    assert backend.query("SELECT count(*) AS n FROM nightly.planned").item() == 90
    assert (
        backend.query("SELECT price, reject_reason FROM nightly.raw_rejects").rows()
        == [(-1, "price fails greater_than(0)")] * 2
    )
    assert pl.read_parquet(tmp_path / "out/current/r2pipe_runs.parquet").height == 2
    backend.execute("DROP SCHEMA nightly CASCADE")


@pytest.mark.parametrize(
    ("select", "names"),
    [
        ("weekly", {"weekly"}),
        ("demand", {"demand", "planned"}),
        ("+demand", {"raw", "weekly", "demand", "planned"}),
        ("plans+", {"plans", "planned"}),
        ("apart +weekly", {"apart", "raw", "weekly"}),
    ],
)
def test_select(project, select, names):
    r2pipe.build(project.folder)
    assert {result.name for result in r2pipe.build(project.folder, select)} == names


def test_a_failed_node_skips_what_needs_it_and_its_chain(project, cli):
    project.edit("ctx.ref('weekly')", "ctx.ref('weekly').select(helper())", "models/plans.py")
    project.edit("\n\n", "\nfrom helpers_of_mine import helper\n", "models/plans.py")
    project.write({"helpers_of_mine.py": "def helper():\n    return 1 / 0\n"})
    run = cli("build")
    assert run.code == 1
    assert "helpers_of_mine.py, line 2: ZeroDivisionError" in run.err
    assert project.outcomes() == dict.fromkeys(["raw", "apart", "weekly"], "success") | {
        "demand": "skipped",
        "plans": "error",
        "planned": "skipped",
    }


def test_a_lazy_frames_error_points_at_its_return(project, cli):
    project.edit("'price'", "'prize'", "models/plans.py")
    assert "models/plans.py, line 4:" in cli("build").err


@pytest.mark.parametrize(
    ("setting", "rows", "message"),
    [
        ("tests: [{min_fitted_share: 0.9}]", sales()[:-38], "min_fitted_share is 0.9, and 2 of 3 groups"),
        (
            "tests: [{table: coefficients, expect: \"term != 'promo' or estimate > 0\"}]",
            sales().with_columns(-pl.col("promo")),
            "is false in 3 rows, such as store = 0",
        ),
        (
            "schema: contracts:Sales",
            sales().with_columns(-pl.col("price")),
            "price fails greater_than(0) in 120 rows",
        ),
        ("min_rows: 0", sales().clear(), "no rows"),
        ("min_rows: 30", sales(3, 20), "No group could be fitted"),
        (
            "min_rows: 0",
            sales().with_columns(pl.col("price").cast(str).str.replace("^2", "Z")),
            'raw failed: "',
        ),
    ],
)
def test_a_bad_run_leaves_the_last_good_results(project, cli, setting, rows, message):
    project.edit("    by: store\n", f"    by: store\n    {setting}\n")
    assert cli("build").code == 0
    published = (
        "SELECT DISTINCT run_id FROM demand_summary UNION ALL SELECT DISTINCT pred_run_id FROM planned"
    )
    before = project.query(published)
    project.load(rows)
    assert cli("build").code == 1
    assert project.query(published) == before
    last = r2pipe.runs(project.database).row(-1, named=True)
    assert (last["status"], last["current"]) == ("failed", False)
    assert message in last["error"]


@pytest.mark.parametrize(("severity", "status", "tables"), [("warn", "warn", 1), ("error", "error", 0)])
def test_predictions_are_tested_before_they_are_visible(project, cli, severity, status, tables):
    project.edit("from: plans}", f"from: plans, tests: [{{max_refused_share: 0.01, severity: {severity}}}]}}")
    assert cli("build").code == 1 - tables
    assert project.outcomes()["planned"] == status
    assert project.query("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'planned'") == [(tables,)]


@pytest.mark.parametrize("name", ["raw", "raw_rejects", "weekly", "plans", "planned"])
def test_no_node_replaces_a_users_table(project, cli, name):
    project.edit("{path: sales.csv}", '{path: sales.csv, schema: "contracts:Sales", on_invalid: quarantine}')
    with duckdb.connect(project.database) as connection:
        connection.execute(f"CREATE TABLE {name} AS SELECT 42")
    assert f'"{name}" was not created by r2pipe' in cli("build").err
    assert project.query(f"FROM {name}") == [(42,)]


def test_quarantine_never_modifies_a_source_table(project):
    project.edit("{path: sales.csv}", '{table: landed, schema: "contracts:Sales", on_invalid: quarantine}')
    with duckdb.connect(project.database) as connection:
        connection.from_arrow(pl.concat([sales(), sales()[:1].with_columns(price=0.0)]).to_arrow()).create(
            "landed"
        )
    r2pipe.build(project.folder)
    assert [
        project.query(f"SELECT count(*) FROM {table}")[0][0] for table in ("landed", "weekly", "raw_rejects")
    ] == [121, 120, 1]


def test_a_sources_keys_stay_as_written_and_unused_columns_cannot_fail(project):
    project.load(
        sales().with_columns(
            pl.col("store").cast(str).replace({"0": "01", "2": "NA"}), unread=pl.lit("1,234")
        )
    )
    r2pipe.build(project.folder)
    assert project.query("SELECT store FROM demand_summary") == [("01",), ("1",), ("NA",)]


def test_secrets_reach_no_output(project, cli, monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", "Hunter2-token")
    project.edit("    by: store\n", "    by: store\n    where: \"season <> '{{ env_var('TOKEN') }}'\"\n")
    runs = [cli("build"), cli("compile")]
    project.edit("week <=", "CAST('{{ env_var('TOKEN') }}' AS INT) <=", "models/weekly.sql")
    runs += [cli("build"), cli("runs", "--format=json")]
    with caplog.at_level(logging.DEBUG, "r2pipe.sql"), pytest.raises(r2pipe.BuildError) as error:
        r2pipe.build(project.folder)
    assert [run.code for run in runs] == [0, 0, 1, 0]
    files = [path.read_text() for path in (project.folder / "target").rglob("*.*")]
    everything = repr(
        [runs, files, caplog.text, error.value, error.value.results, project.query("FROM r2pipe_runs")]
    )
    assert "***" in everything
    assert "hunter2" not in everything.lower()


def test_compile_shows_the_sql_and_writes_no_database(project, cli):
    run = cli("compile", "--vars", "{last_week: 7}")
    assert 'from "raw" where week <= 7' in run.out
    assert 'FROM "weekly"' in run.out
    assert "sum(d0 * d1)" in run.out
    assert "pred_status" in run.out
    assert not project.database.exists()


def test_export_switches_whole_sets(project):
    project.edit("vars:", "export: out\nkeep_runs: 1\nvars:")
    sets = []
    for _ in range(3):
        r2pipe.build(project.folder)
        sets.append((project.folder / "out" / "current").resolve())
    assert [folder.exists() for folder in sets] == [False, True, True]
    run_ids = {
        pl.read_parquet(sets[-1] / f"{name}.parquet")[0, -1]
        for name in ("demand_summary", "demand_ranges", "planned")
    }
    assert project.query("SELECT DISTINCT run_id FROM demand_summary_history") == [tuple(run_ids)]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "r2pipe.yml",
            "    by:",
            "    wieght: w\n    by:",
            'r2pipe.yml, line 10: regressions.demand: unknown key "wieght". Did you mean "weight"?',
        ),
        (
            "r2pipe.yml",
            "predictions:",
            "prediction:",
            'line 11: unknown key "prediction". Did you mean "predictions"?',
        ),
        (
            "r2pipe.yml",
            "from: weekly",
            "from: weeky",
            'line 7: from names "weeky", which is not in the project. Did you mean "weekly"?',
        ),
        (
            "r2pipe.yml",
            "regression: demand",
            "regression: demnd",
            'line 12: no regression "demnd". Did you mean "demand"?',
        ),
        ("r2pipe.yml", "    y:", "   y:", "r2pipe.yml, line 8: expected <block end>"),
        ("r2pipe.yml", "promo]", "pow(promo, 2)]", "line 9: a comma splits an expression"),
        ("r2pipe.yml", "    by: store", "    by: store\n    y: units", 'line 11: "y" appears twice'),
        ("r2pipe.yml", "by: store", "by: {{ var('a') }}", "line 10: put quotes around"),
        (
            "r2pipe.yml",
            "by: store",
            "by: \"{{ env_var('HOME') }}\"",
            "line 10: by is stored with the results",
        ),
        (
            "r2pipe.yml",
            "warehouse.duckdb",
            "\"{{ env_var('R2PIPE_UNSET') }}\"",
            'line 1: The environment variable "R2PIPE_UNSET" is not set',
        ),
        (
            "r2pipe.yml",
            "sales.csv}",
            'sales.csv, schema: "contracts:Sale"}',
            'line 4: contracts has no "Sale". Did you mean "Sales"?',
        ),
        (
            "r2pipe.yml",
            "  planned:",
            "  demand_summary:",
            'line 12: "demand_summary" is also made by the regression',
        ),
        (
            "r2pipe.yml",
            "from: plans}",
            "from: plans, tests: [{min_fitted_share: 1}]}",
            "min_fitted_share does not apply here",
        ),
        (
            "models/weekly.sql",
            "select * from {{ source('raw')",
            "select *\nfrom {{ ref('plan')",
            'models/weekly.sql, line 2: ref names "plan", which is not in the project. Did you mean "plans"?',
        ),
        (
            "r2pipe.yml",
            "y: ln(units)",
            "y: ln(units",
            'line 8: regressions.demand.y: "ln(units" is not a valid',
        ),
        ("r2pipe.yml", "promo]", "'promo *']", 'line 9: regressions.demand.x: "promo *" is not a valid'),
        (
            "r2pipe.yml",
            "by: store",
            "where: week >",
            'line 10: regressions.demand.where: "week >" is not a valid',
        ),
        ("r2pipe.yml", "by: store", "tests: [{expect: r2 >> > 1}]", '"r2 >> > 1" is not a valid'),
        (
            "r2pipe.yml",
            "by: store",
            "tests: [{max_lost_share: 1, where: a}]",
            "where and table go with expect",
        ),
        ("r2pipe.yml", "warehouse.duckdb", "host=db password=hunter2", "postgresql://"),
        ("models/weekly.sql", "'raw'", "'shop', 'raw'", "line 1: Unlike dbt's, source takes one name"),
        (
            "models/plans.py",
            "ref('weekly')",
            "source('shop', 'raw')",
            "line 4: Unlike dbt's, source takes one",
        ),
        ("models/weekly.sql", "source('raw')", "ref('plans')", "a cycle, plans → weekly → plans"),
        (
            "models/weekly.sql",
            "last_week",
            "last_wek",
            'line 1: No variable "last_wek". Did you mean "last_week"?',
        ),
        ("models/weekly.sql", "}};", "", "models/weekly.sql, line 1: unexpected end"),
        ("models/plans.py", "'weekly'", "'weakly'", 'models/plans.py, line 4: ref names "weakly"'),
        ("models/plans.py", "(ctx):", "(ctx)", "models/plans.py, line 3: expected ':'"),
    ],
)
def test_mistakes_name_the_place_before_anything_runs(project, cli, file, old, new, message):
    project.edit(old, new, file)
    run = cli("build")
    assert run.code == 2
    assert message in run.err
    assert not project.database.exists()


def test_yaml_words_that_are_column_names(project):
    project.load(sales().rename({"store": "on", "promo": "no"}))
    project.edit("promo]\n    by: store", "no]\n    by: on\n    intercept: false")
    r2pipe.build(project.folder)
    assert project.query('SELECT count(DISTINCT "on"), min(r2_kind) FROM demand_summary') == [
        (3, "uncentered")
    ]


def test_commands_inside_a_project_use_its_database(project, cli, monkeypatch):
    cli("build")
    shutil.copy(project.folder / "sales.csv", project.folder / "models" / "new.csv")
    monkeypatch.chdir(project.folder / "models")
    assert "3 of 3 groups" in cli("explain", "demand").out
    assert (
        "Scored 120 rows, 120 ok"
        in cli("predict", "demand", "weekly").err
        == cli("predict", "demand", "new.csv").err
    )


@pytest.mark.parametrize(
    "content",
    [
        "name,v\nSpain,9.50\nFrance,100.00\nSouth Africa,\n",
        "Prices, 2026\n\nname;v\nSpain;9,50\nFrance;100,00\nSouth Africa;NA\n",
        "Prices,,\n,name,v\n0,Spain,9.50\n1,France,100\n2,South Africa,\n",
    ],
)
def test_what_models_say_changes_neither_a_sources_header_nor_its_numbers(project, content):
    config = "database: warehouse.duckdb\nvars: {NO: 010, day: 2024-13-01}\nsources: {raw: {path: sales.csv}}"
    project.write({"r2pipe.yml": config, "sales.csv": content})
    shutil.rmtree(project.folder / "models")
    project.write(
        {"models/all.sql": "-- Spain, France\nselect *, '{{ var('NO') }}' from {{ ref('raw') }}; -- done"}
    )
    r2pipe.build(project.folder)
    assert project.query('SELECT count(name), max(v), max("\'010\'") FROM "all"') == [(3, 100, "010")]


def test_a_footer_that_is_left_out_is_a_warning(project):
    with (project.folder / "sales.csv").open("a") as file:
        file.write("Source: the till\n")
    r2pipe.build(project.folder)
    assert project.outcomes()["raw"] == "warn"
    assert "Source: the till" in project.outcomes("message")["raw"]


def test_quarantine_takes_unreadable_rows_and_keeps_the_declared_types(project):
    project.edit("{path: sales.csv}", '{path: sales.csv, schema: "contracts:Sales", on_invalid: quarantine}')
    bad = sales()[:2].with_columns(store=pl.Series(["1.5", "1"]), price=pl.Series(["3", "oops"]))
    project.load(
        pl.concat([sales().cast({"store": str, "price": str}), bad]).with_columns(id=pl.lit("1" * 23))
    )
    r2pipe.build(project.folder)
    assert project.query("SELECT DISTINCT typeof(store), typeof(price), id, count(*) OVER () FROM raw") == [
        ("BIGINT", "DOUBLE", "1" * 23, 120)
    ]
    assert project.query("SELECT reject_reason FROM raw_rejects ORDER BY 1") == [
        ("store fails dtype(Int64)",),
        ('the table fails to parse: price = "oops"',),
    ]

    project.load(bad)
    with pytest.raises(r2pipe.BuildError):
        r2pipe.build(project.folder)
    assert project.query("SELECT count(*) FROM raw") == [(120,)]


@pytest.mark.parametrize("backend", ["duckdb", "postgres"], indirect=True)
def test_quarantine_changes_no_value_of_a_valid_row(backend, tmp_path):
    if backend.dialect == "duckdb":
        backend = Backend("duckdb", tmp_path / "warehouse.duckdb")
    odd = "CAST('{}' AS JSON) AS j, CAST(md5('a') AS UUID) AS u, INTERVAL '1 month' AS i"
    backend.execute(
        f"CREATE TABLE landed AS SELECT CAST(n AS BIGINT) AS store, CAST(n AS FLOAT8) AS price, {odd} "
        "FROM (VALUES (0), (1)) t (n)"
    )
    config = (
        f"database: {backend.connection}\ntarget_schema: Marts\nsources:\n  s: "
        f"{{table: landed, schema: 'contracts:Sales', on_invalid: quarantine}}"
    )
    (project := Project(tmp_path)).write({"r2pipe.yml": config})
    shutil.rmtree(project.folder / "models")
    r2pipe.build(tmp_path)
    kept = (
        "SELECT CAST(pg_typeof(j) AS TEXT) AS a, CAST(pg_typeof(u) AS TEXT) AS b, CAST(i AS TEXT) AS c "
        "FROM {} WHERE store = 1"
    )
    assert backend.query(kept.format("marts.s_valid")).equals(backend.query(kept.format("landed")))


def test_a_model_can_turn_from_a_view_into_a_table_and_back(project):
    for kind in ("view", "table", "view"):
        project.write({"models/marts/apart.sql": f"{{{{ config(materialized='{kind}') }}}} select 1 as one"})
        r2pipe.build(project.folder, "apart")
        assert project.query(f"SELECT count(*) FROM duckdb_{kind}s() WHERE {kind}_name = 'apart'") == [(1,)]


def test_escaped_secrets_are_hidden_and_ordinary_words_are_not(project, cli, monkeypatch):
    monkeypatch.setenv("TOKEN", "it's a hunter2")
    monkeypatch.setenv("SCHEMA", "prom")
    project.edit("vars:", "target_schema: \"{{ env_var('SCHEMA') }}\"\nvars:")
    project.write(
        {
            "models/marts/apart.sql": """select '{{ env_var("TOKEN") | urlencode }}' as a,
                '{{ env_var("TOKEN") | replace("'", "''") }}' as b"""
        }
    )
    compiled = cli("compile").out
    assert "hunter2" not in compiled
    assert '"promo"' in compiled
    assert cli("build").code == 0
    assert "3 of 3 groups" in cli("explain", "demand").out
    assert "demand" in cli("runs").out

    project.edit("by: store", "by: [")
    assert cli("build").code == 2
    assert not (project.folder / "target" / "run_results.json").exists()


def test_vars_render_as_written_and_numbers_stay_numbers(project, cli):
    project.edit("last_week: 99", "last_week: 99, version: 1.10, skus: [12E1, -0], share: 0.20")
    columns = "'{{ var('version') }}', '{{ var('skus') | join(' ') }}', {{ var('share') * 10 }}, '{{ var('given') }}'"
    project.write({"models/marts/apart.sql": f"select {columns}"})
    assert cli("build", "-s", "apart", "--vars", "{given: 2.50}").code == 0
    assert project.query("FROM apart") == [("1.10", "12E1 -0", 2, "2.50")]


def test_rows_that_were_chosen_with_env_var_can_be_read_again(project, monkeypatch):
    monkeypatch.setenv("SEASON", "winter")
    monkeypatch.chdir(project.folder)
    project.edit("    by: store\n", "    by: store\n    where: \"season = '{{ env_var('SEASON') }}'\"\n")
    r2pipe.build(project.folder, "+demand")
    model = r2pipe.load(project.database, "demand")
    assert model.spec.where == "season = '***'"
    assert as_fitted(model).design.spec.where == "season = 'winter'"

    shutil.copy(project.database, "another.duckdb")
    with pytest.raises(r2pipe.StoreError, match="chosen with env_var"):
        as_fitted(r2pipe.load("another.duckdb", "demand"))
    monkeypatch.delenv("SEASON")
    with pytest.raises(r2pipe.StoreError, match="chosen with env_var"):
        as_fitted(r2pipe.load(project.database, "demand"))


def test_a_loaded_run_reaches_the_one_before(project):
    r2pipe.build(project.folder, "+demand")
    first = r2pipe.load(project.database, "demand")
    r2pipe.build(project.folder, "demand")
    assert run_before(first, Resources()) is None
    assert run_before(r2pipe.load(project.database, "demand"), Resources()).run_id == first.run_id


def test_compile_shows_every_pass_that_a_build_runs(project, cli, caplog):
    def plain(sql):
        return re.sub(r'"?r2pipe_tmp_\w+"?', "temporary", sql.strip())

    compiled = plain(cli("compile", "-s", "demand").out)
    with caplog.at_level(logging.DEBUG, "r2pipe.sql"):
        r2pipe.build(project.folder, "+demand")
    passes = [plain(sql) for sql in caplog.messages if "observations AS" in sql]
    assert len(passes) > 2
    assert [sql for sql in passes if sql not in compiled] == []


def test_residuals_tell_when_a_model_has_gone_stale(backend, tmp_path):
    project = Project(tmp_path)
    if backend.dialect == "duckdb":
        backend = Backend("duckdb", project.database)
    else:
        project.edit("warehouse.duckdb", "spark" if backend.dialect == "spark" else backend.connection)
    node = "demand_residuals: {regression: demand, from: recent, tests: [{max_outside_share: 0.3}]}"
    project.edit(
        "predictions:\n  planned: {regression: demand, from: plans}", f"export: out\nresiduals:\n  {node}"
    )
    project.edit("last_week: 99", "last_week: 29")
    project.write({"models/recent.sql": "select * from {{ source('raw') }} where week > 29"})
    r2pipe.build(tmp_path, "+demand_residuals")
    recent = sales().filter(pl.col("week") > 29)
    expected = r2pipe.fit(
        sales(), "ln(units)", ["ln(price)", "promo"], "store", where="week <= 29"
    ).residuals(recent)
    close(
        backend.query("SELECT * FROM demand_residuals ORDER BY store, week")["residual_z"],
        expected["residual_z"],
    )
    assert pl.read_parquet(tmp_path / "out/current/demand_residuals.parquet").height == 30

    project.load(sales().with_columns(pl.col("units") * (1 + 9 * (pl.col("week") > 29))))
    with pytest.raises(r2pipe.BuildError) as error:
        r2pipe.build(tmp_path, "+demand_residuals")
    judged = expected["pred"].count()
    assert f"max_outside_share is 0.3, and {judged} of {judged} rows" in error.value.results[-2].message


def test_the_newer_tables_are_tested_read_and_exported(project):
    test = "{table: effects, expect: count(*) = 9}"
    project.edit("    by: store\n", f"    by: store\n    absorb: season\n    tests: [{test}]\n")
    project.edit("vars:", "export: out\nvars:")
    project.write({"models/demand_wide.sql": "select count(*) as n from {{ ref('demand_effects') }}"})
    r2pipe.build(project.folder)
    assert project.query("FROM demand_wide") == [(9,)]
    assert pl.read_parquet(project.folder / "out/current/demand_effects.parquet").height == 9
    project.edit("= 9", "= 8")
    with pytest.raises(r2pipe.BuildError, match="failed at demand"):
        r2pipe.build(project.folder)


def test_a_table_sources_defaults_reach_the_nodes_that_read_it(project):
    project.edit("{path: sales.csv}", '{table: landed, schema: "contracts:Sales"}')
    project.edit("gt=0", "gt=0, default=5.5", "contracts.py")
    rows = sales().with_columns(price=pl.when(pl.col("week") > 0).then("price"))
    Backend("duckdb", project.database).create("landed", rows)
    r2pipe.build(project.folder, "+weekly")
    assert project.query("SELECT DISTINCT price FROM weekly WHERE week = 0") == [(5.5,)]
    assert project.query("SELECT count(price) FROM landed") == [(117,)]
