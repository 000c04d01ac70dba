"""Absorbed effects, pooling and windows give the same from the command line and a project as from Python."""

import pytest
import yaml
from helpers import sales
from polars.testing import assert_frame_equal

import r2pipe


@pytest.mark.parametrize(
    ("arguments", "words", "table"),
    [
        ({"absorb": "season", "cluster": "week"}, "--absorb season --cluster week", "effects"),
        ({"pool": True, "absorb": "season"}, "--pool true --absorb season", "pools"),
        ({"time": "week", "window": 20, "every": 5}, "--time week --window 20 --every 5", "windows"),
    ],
    ids=["absorb", "pool", "window"],
)
def test_every_front_end(cli, tmp_path, arguments, words, table):
    (rows := sales(8)).write_parquet("sales.parquet")
    settings = {
        "y": "diff(ln(units))",
        "x": ["diff(price)"],
        "by": "store",
        "weight": "w",
        "time": "week",
    } | arguments
    if "absorb" in arguments:
        settings |= {"y": "ln(units)", "x": ["price"]}
    expected = r2pipe.fit(rows, **settings)
    assert expected.tables[table].height

    project = {"database": "w.duckdb", "sources": {"sales": {"path": "sales.parquet"}}}
    (tmp_path / "r2pipe.yml").write_text(
        yaml.dump(project | {"regressions": {"built": {"from": "sales", **settings}}})
    )
    assert cli("build").code == 0
    common = ["--y", settings["y"], "--x", *settings["x"], "--by", "store", "--weight", "w", "--time", "week"]
    assert cli("fit", "sales.parquet", *common, *words.split(), "--name", "typed").code == 0
    for name in ("built", "typed"):
        for suffix in ("coefficients", table):
            stored = r2pipe.load("w.duckdb", name).tables[suffix]
            assert_frame_equal(stored.drop("run_id"), expected.tables[suffix].drop("run_id"))
