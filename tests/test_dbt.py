import os
import shutil
import subprocess

import duckdb
import pytest
from helpers import ROOT, need


def test_the_dbt_example(tmp_path):
    need("dbt (R2PIPE_DBT)", dbt := os.environ.get("R2PIPE_DBT"))
    project = shutil.copytree(ROOT / "examples" / "dbt", tmp_path / "dbt")
    for _ in range(2):
        run = subprocess.run(
            [dbt, "build"],
            cwd=project,
            env=os.environ | {"DO_NOT_TRACK": "1"},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout
    with duckdb.connect(project / "ads.duckdb", read_only=True) as connection:
        assert connection.execute(
            "SELECT orders, pred_reason FROM planned_orders ORDER BY week"
        ).fetchall() == [
            (pytest.approx(33.1212, abs=1e-4), None),
            (None, "spend = 900 is above the fitted range 200 to 700"),
        ]
