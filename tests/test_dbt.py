"""The example dbt project, with more models, on both adapters. dbt starts slowly, so each run checks much."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import DATA, ROOT, Backend, close, need, sales
from polars.testing import assert_frame_equal

import r2pipe

SALES = sales()


@dataclass
class Project:
    folder: Path
    database: Backend
    command: list
    env: dict

    def dbt(self, *arguments, schema="prod", code=0, **variables):
        done = subprocess.run(
            [*self.command, *arguments, "--target", self.database.dialect, "--vars", json.dumps(variables)],
            cwd=self.folder,
            env=os.environ | self.env | {"ADS_SCHEMA": schema, "DO_NOT_TRACK": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def rows(self, table, order="1, 2"):
        return self.database.query(f"SELECT * FROM {table} ORDER BY {order}")

    def artifact(self, name):
        return json.loads((self.folder / "target" / f"{name}.json").read_text())


@pytest.fixture(params=["duckdb", "postgres"])
def project(request, tmp_path):
    """After `dbt deps`, which takes the package from a local path for one adapter and from git for the other."""
    need("dbt (R2PIPE_DBT)", dbt := os.environ.get("R2PIPE_DBT"))
    shutil.copytree(ROOT / "dbt_package", tmp_path / "dbt_package")
    folder = shutil.copytree(ROOT / "examples" / "dbt", tmp_path / "examples" / "dbt")
    shutil.copytree(DATA / "dbt", folder / "models", dirs_exist_ok=True)
    SALES.write_csv(folder / "seeds" / "sales.csv")
    if request.param == "duckdb":
        project = Project(folder, Backend("duckdb", folder / "ads.duckdb"), [dbt], {})
    else:
        url = urlsplit(database := request.getfixturevalue("postgres"))
        env = {"PGHOST": url.hostname, "PGPORT": str(url.port), "PGDATABASE": url.path[1:]}
        env |= {"PGUSER": url.username, "PGPASSWORD": url.password}
        project = Project(folder, Backend("postgres", database), [Path(dbt).with_name("r2pipe"), "dbt"], env)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for arguments in (["init"], ["add", "dbt_package"], [*author, "commit", "-m", "Package"]):
            subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)
        package = {"git": tmp_path.as_uri(), "subdirectory": "dbt_package", "warn-unpinned": False}
        (folder / "packages.yml").write_text(json.dumps({"packages": [package]}))
    project.dbt("deps")
    return project


def test_a_dbt_project_from_its_first_build_on(project):
    for step in (
        first_build_gives_the_numbers_of_fit,
        docs_show_the_summary_and_its_lineage,
        a_deferred_model_reads_prod,
        dev_leaves_prod_alone,
        a_second_build_keeps_the_views,
        a_failed_test_keeps_the_last_good_run,
        a_changed_by_rebuilds_the_views,
        dbt_without_r2pipe_says_what_to_do,
    ):
        step(project)


def first_build_gives_the_numbers_of_fit(project):
    said = project.dbt("build")
    assert "elasticity: 3 of 3 groups fitted" in said
    assert "expect r2 > 0.999 is false" in said
    assert project.rows("prod.planned_orders").select("orders", "pred_reason").rows() == [
        (pytest.approx(33.1212, abs=1e-4), None),
        (None, "spend = 900 is above the fitted range 200 to 700"),
    ]
    model = r2pipe.fit(SALES, "ln(units)", "ln(price)", by="store")
    slopes = model.coefficients.filter(term="ln(price)").select("store", "estimate", "std_error")
    close(project.rows("prod.slopes"), slopes)
    close(project.rows("prod.elasticity")["r2"], model.summary["r2"])
    close(project.rows("prod.scored")["pred"], predicted := model.predict(SALES)["pred"])
    close(project.rows("prod.misses")["residual"], SALES["units"].log() - predicted, floor=1e-9)
    promotion = r2pipe.fit(SALES, "units", "promo", categorical="season")
    close(project.rows("prod.promotion")["r2"], promotion.summary["r2"])
    invocation = project.artifact("run_results")["metadata"]["invocation_id"]
    assert project.rows("prod.r2pipe_runs")["invocation_id"].to_list() == [invocation] * 3
    if project.database.dialect == "postgres":
        granted = "has_table_privilege('public', 'prod.{}', 'SELECT') AS {}"
        tables = ("elasticity", "elasticity_coefficients", "promotion_coefficients")
        found = project.database.query(f"SELECT {', '.join(granted.format(each, each) for each in tables)}")
        assert found.row(0) == (True, True, False)


def docs_show_the_summary_and_its_lineage(project):
    project.dbt("docs", "generate")
    assert "r2" in project.artifact("catalog")["nodes"]["model.ads.elasticity"]["columns"]
    children = project.artifact("manifest")["child_map"]["model.ads.elasticity"]
    assert sorted(children) == ["model.ads.misses", "model.ads.scored", "model.ads.slopes"]


def a_deferred_model_reads_prod(project):
    shutil.copytree(project.folder / "target", project.folder / "state")
    project.dbt("run", "--select", "scored", "slopes", "--defer", "--state", "state", schema="review")
    assert_frame_equal(project.rows("review.scored"), project.rows("prod.scored"))
    assert_frame_equal(project.rows("review.slopes"), project.rows("prod.slopes"))


def dev_leaves_prod_alone(project):
    tables = ["prod.elasticity", "prod.slopes", "prod.scored", "prod.r2pipe_runs"]
    before = [project.rows(table) for table in tables]
    project.dbt("build", "--select", "+elasticity+", schema="dev", stores=1)
    assert project.rows("dev.scored")["pred_status"].to_list() == ["ok"] * 40 + ["unknown_group"] * 80
    for table, rows in zip(tables, before, strict=True):
        assert_frame_equal(project.rows(table), rows)


def a_second_build_keeps_the_views(project):
    project.dbt("run", "--select", "elasticity", schema="dev", stores=2)
    assert project.rows("dev.slopes")["store"].to_list() == [0, 1]
    assert project.rows("dev.scored")["pred_status"].to_list() == ["ok"] * 80 + ["unknown_group"] * 40


def a_failed_test_keeps_the_last_good_run(project):
    before = project.rows("dev.slopes")
    said = project.dbt("run", "--select", "elasticity+1", schema="dev", code=1, least_r2=0.99, by=["season"])
    assert "expect r2 > 0.99 is false" in said
    results = project.artifact("run_results")
    assert sorted(result["status"] for result in results["results"]) == ["error", *["skipped"] * 3]
    assert_frame_equal(project.rows("dev.slopes"), before)
    last = project.rows("dev.r2pipe_runs", "started_at").row(-1, named=True)
    assert (last["status"], last["invocation_id"]) == ("failed", results["metadata"]["invocation_id"])


def a_changed_by_rebuilds_the_views(project):
    by = ["store", "season"]
    if project.database.dialect == "postgres":
        project.database.execute("CREATE VIEW dev.someones AS SELECT * FROM dev.steepest")
        said = project.dbt("run", "--select", "elasticity", schema="dev", code=1, by=by)
        assert "Drop what depends on them" in said
        assert project.rows("dev.someones", "1").height == 1
        project.database.execute("DROP VIEW dev.someones")
    project.dbt("build", "--select", "elasticity+", "--full-refresh", schema="dev", by=by)
    model = r2pipe.fit(SALES, "ln(units)", "ln(price)", by=by)
    close(project.rows("dev.elasticity")["r2"], model.summary["r2"])
    close(project.rows("dev.scored")["pred"], model.predict(SALES)["pred"])
    steepest = model.coefficients.filter(term="ln(price)")["estimate"].min()
    close(project.rows("dev.steepest", "1")["estimate"], [steepest])
    assert project.rows("dev.elasticity_summary_history")["run_id"].n_unique() == 3


def dbt_without_r2pipe_says_what_to_do(project):
    profile = project.folder / "profiles.yml"
    profile.write_text(profile.read_text().replace("plugins: [{module: r2pipe.dbt}]", ""))
    project.command = [os.environ["R2PIPE_DBT"]]
    advice = {"duckdb": "plugins: [{module: r2pipe.dbt}]", "postgres": "r2pipe dbt run"}
    assert advice[project.database.dialect] in project.dbt("run", "--select", "ads", code=1)
