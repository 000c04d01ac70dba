"""Installed as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers import ROOT

pytestmark = pytest.mark.xdist_group("packaging")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def tracked():
    if not os.environ.get("R2PIPE_TEST_ALL"):
        pytest.skip("downloads packages; set R2PIPE_TEST_ALL=1")
    return run("git", "ls-files", cwd=ROOT).splitlines()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, tracked):
    """Built from an sdist of the working tree."""
    folder = tmp_path_factory.mktemp("source")
    for name in tracked:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run(sys.executable, "-m", "build", cwd=folder)
    return next(folder.glob("dist/*.whl"))


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("r2pipe/**/*.py")}
    assert set(listed["packages"]) == found | set(listed["package-dir"])


def test_the_wheel_has_every_file_and_one_package(wheel, tracked):
    homes = {"r2pipe/": "", "sql/": "sql/", "schemas/": "schemas/", "examples/gapminder/": "starter/"}
    expected = {
        f"r2pipe/{home}{name.removeprefix(folder)}"
        for name in tracked
        for folder, home in homes.items()
        if name.startswith(folder) and not (ROOT / name).is_symlink()
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_runs_with_no_extra(origin, wheel, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", wheel if origin == "wheel" else f"git+{ROOT.as_uri()}", cwd=tmp_path)
    run("env/bin/r2pipe", "init", "demo", cwd=tmp_path)
    assert "142 of 142 groups fitted" in run("env/bin/r2pipe", "build", "demo", cwd=tmp_path)
