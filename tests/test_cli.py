import json
import os
import subprocess
import sys

import polars as pl
import pytest
from helpers import DATA, sales

import r2pipe

FIT = ["fit", DATA / "catchow.csv", "--y", "orders", "--x", "spend"]
STORED = ["--database", "w.duckdb"]


def test_fit_prints_data_on_stdout_and_messages_on_stderr(cli):
    run = cli(*FIT)
    assert run.code == 0
    assert run.err.splitlines() == [
        'Took "week" as the time. If the order of the rows means nothing, set time to false.',
        "Fitted 1 of 1 groups. No warnings.",
    ]
    assert run.out.splitlines()[2].split()[:6] == ["ok", "10", "0", "8.8485", "0.053939", "0.89659"]
    assert pl.read_csv(cli(*FIT, "--format=csv", "--show=coefficients").out.encode())["term"].to_list() == [
        "(intercept)",
        "spend",
    ]
    assert json.loads(cli(*FIT, "--format=json", "--show=findings").out) == []


def test_every_argument_of_fit_reaches_it(cli):
    sales().write_parquet("sales.parquet")
    arguments = (
        "--y=units --x=price --by=store --time=week --reference=season=winter --weight=w --where=week>1 "
        "--min-rows=4"
    )
    more = (
        "--no-intercept --level=0.9 --se=hc1 --holdout=0.3 --margin=price=10% --threads=1 "
        "--memory-limit=1GB --name=m"
    )
    assert cli("fit", "sales.parquet", *arguments.split(), *more.split(), *STORED).code == 0
    assert r2pipe.load("w.duckdb", "m").spec.model_dump() == {
        "y": "units",
        "x": ("price",),
        "by": ("store",),
        "time": "week",
        "categorical": {"season": "winter"},
        "absorb": None,
        "cluster": None,
        "pool": False,
        "window": None,
        "every": None,
        "weight": "w",
        "where": "week>1",
        "min_rows": 4,
        "intercept": False,
        "level": 0.9,
        "se": "hc1",
        "holdout": 0.3,
        "margin": {"price": "10%"},
        "diagnostics": True,
    }


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_predict_streams_every_row_in_order(cli, suffix, monkeypatch):
    monkeypatch.setattr("r2pipe.guard.scoring.BATCH_VALUES", 8 * 2048)
    cli(*FIT, *STORED, "--name=ads")
    pl.DataFrame({"spend": range(9000, 0, -1)}).write_csv("new.csv")
    run = cli("predict", "ads", "new.csv", *STORED, f"--output=out.{suffix}")
    assert run.err == "Scored 9,000 rows, 8,499 out_of_range, 501 ok.\n"
    scored = getattr(pl, f"read_{suffix}")(
        f"out.{suffix}", **{} if suffix == "parquet" else {"infer_schema_length": None}
    )
    assert scored["spend"].to_list() == list(range(9000, 0, -1))
    assert scored["pred"].count() == 501


def test_a_failed_prediction_leaves_the_output_as_it_was(cli, tmp_path):
    cli(*FIT, *STORED, "--name=ads")
    (tmp_path / "new.csv").write_text("spend\n450\n900\n")
    (tmp_path / "out.csv").write_text("yesterday")
    run = cli("predict", "ads", "new.csv", *STORED, "--output=out.csv", "--on-extrapolation=error")
    assert (run.code, (tmp_path / "out.csv").read_text()) == (1, "yesterday")
    assert "spend = 900 is above" in run.err
    assert cli("predict", "ads", "new.csv", *STORED, "--output=new.csv").code == 2


def test_the_commands_on_stored_models(cli):
    for name, x in (("small", "--x=price"), ("large", "--x=promo"), ("large", "--x=promo --x=ln(price)")):
        sales().write_csv("sales.csv")
        cli("fit", "sales.csv", "--y=units", *x.split(), "--by=store", f"--name={name}", *STORED)

    def rows(*arguments):
        return json.loads(cli(*arguments, *STORED, "--format=json").out)

    assert {row["model"] for row in rows("compare", "small", "large") if row["best"]} == {"large"}
    assert "term_added" in {row["change"] for row in rows("diff", "large")}
    assert cli("rollback", "large", *STORED).code == 0
    assert [run["current"] for run in rows("runs", "large")] == [False, True]
    for group in ("--group=store=2", "--group=2"):
        assert cli("explain", "large", group, *STORED).out.startswith("units on promo, for store = 2")
    assert (
        'FROM "small_model"' in cli("predict", "small", "plans", "--sql", "--dialect=postgres", *STORED).out
    )
    assert "0.99575" in cli("evaluate", DATA / "estimates.csv", "--actual=y", "--predicted=y_estimated").out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([*FIT[:-1], "spnd"], 2, 'No column "spnd". Did you mean "spend"?'),
        ([*FIT[:-1], "ln(spend"], 2, "nor a valid SQL expression"),
        (["fit", DATA / "awkward.csv", "--y=y", "--x=kind"], 2, "Pass it as categorical"),
        (["fit", "nowhere.csv", *FIT[2:]], 2, 'No file "nowhere.csv"'),
        ([*FIT, "--where=spend < 0"], 1, "no rows"),
        ([*FIT, "--min-rows=11", "--time=week"], 1, "No group could be fitted"),
        ([*FIT, "--margin=5"], 2, "an amount for each term"),
    ],
)
def test_mistakes_exit_with_one_line_and_write_nothing(cli, tmp_path, arguments, code, message):
    run = cli(*arguments, *STORED, "--name=m")
    assert (run.code, run.out, run.err.count("\n")) == (code, "", 1)
    assert message in run.err
    assert not list(tmp_path.iterdir())


def test_a_key_named_like_a_result_is_shown_beside_it(cli):
    sales().rename({"store": "holdout_vs_naive"}).write_parquet("t.parquet")
    run = cli("fit", "t.parquet", "--y=units", "--x=price", "--by=holdout_vs_naive", "--time=week")
    assert run.out.split()[:2] == ["holdout_vs_naive", "fit_status"]


def test_evaluate_takes_a_weight(cli):
    pl.DataFrame({"a": [1, 2, 4], "p": [1, 3, 2], "w": [1, 2, 1]}).write_csv("t.csv")
    (scores,) = json.loads(
        cli("evaluate", "t.csv", "--actual=a", "--predicted=p", "--weight=w", "--format=json").out
    )
    assert scores["ss_res"] == 0 + 2 * 1 + 4


def test_a_table_shows_any_key_on_one_line(cli):
    keys = ["[red]x[/]", "a\nb", "\x1b[2J", "销售"]
    pl.DataFrame({"g": keys}).join(sales(1), how="cross").write_parquet("t.parquet")
    lines = cli("fit", "t.parquet", "--y=units", "--x=price", "--by=g").out.splitlines()
    assert [line.split("ok")[0] for line in lines[2:]] == [
        "\\x1b[2J    ",
        "[red]x[/]  ",
        "a\\nb       ",
        "销售       ",
    ]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "r2pipe", "fit", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"duckdb", "polars", "pandera", "numpy", "sqlglot"}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    import pty

    reader, terminal = pty.openpty()
    script = "from r2pipe.cli import main, terminal; terminal.PROGRESS_DELAY_SECONDS = 0; main()"
    process = subprocess.Popen(
        [sys.executable, "-c", script, *FIT],
        stderr=terminal,
        stdout=subprocess.PIPE,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    while b"Fitted" not in shown:
        shown += os.read(reader, 4096)
    assert "━" in shown.decode(errors="ignore")
    assert b"\x1b" not in process.communicate()[0]


def test_a_locale_that_lacks_a_keys_letters():
    source = DATA / "as-saved" / "clean.csv"
    command = [sys.executable, "-m", "r2pipe", "fit", source, "--y=orders", "--x=spend", "--by=store"]
    assert b"Z\\xfcrich" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
