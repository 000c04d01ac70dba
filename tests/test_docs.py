"""The manual's examples run, and it leaves nothing out."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
import typer
from helpers import DATA, ROOT

import r2pipe
from r2pipe.cli import app
from r2pipe.pipeline.config import load_config
from r2pipe.pipeline.secrets import Secrets
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.schemas.runs import Runs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sql|sh|yaml|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def manual(page):
    return (ROOT / "docs" / f"{page}.md").read_text()


def run_shell(code):
    """Later examples run in the folder where this one ends."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", f"{code}pwd"], env=environment, text=True)
    *printed, folder = output.splitlines()
    os.chdir(folder)
    return "\n".join(printed)


def run_sql(code):
    with duckdb.connect("warehouse.duckdb") as connection:
        relation = [connection.sql(statement) for statement in code.split(";")[:-1]][-1]
        assert relation.fetchall()
        return str(relation)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.duckdb"))
    shutil.copytree(DATA, tmp_path / "tests" / "data")
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("r2pipe.yml").write_text(code)
            assert load_config(Path(), {}, Secrets()).settings.regressions
        elif language == "text":
            assert code.strip() == printed.strip()
        else:
            printed = run_sql(code) if language == "sql" else run_shell(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_command_argument_and_column_is_documented():
    assert set(re.findall(r"^\| `r2pipe (\w+)", manual("cli"), re.MULTILINE)) == set(
        typer.main.get_command(app).commands
    )
    arguments = inspect.signature(r2pipe.fit).parameters.keys() - {"source", "reading"}
    assert arguments <= set(re.findall(r"`(\w+)`", manual("fitting")))
    tables = [Runs, *(table for suffix, table in RESULT_TABLES.items() if not suffix.endswith("model"))]
    assert {name for table in tables for name in table.dtypes()} <= set(
        re.findall(r"`(\w+)`", manual("results"))
    )


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
