"""Files as people save them give the clean file's result, or an error that names the cause."""

import datetime as dt
import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter
from helpers import DATA, assert_same_results, close, sales

import r2pipe
from r2pipe.sources import typed

SAVED = DATA / "as-saved"
CLEAN = (SAVED / "clean.csv").read_text(encoding="utf-8")
HEADER, *ROWS = [line.split(",") for line in CLEAN.splitlines()]
ARGUMENTS = {"y": "orders", "x": "spend", "by": "store", "time": "week"}


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def clean():
    return r2pipe.fit(SAVED / "clean.csv", **ARGUMENTS)


@pytest.fixture(params=["whole", "sampled"])
def _either_route(request, monkeypatch):
    """A long file takes its formats from its first rows. A short sample sends these files that way."""
    if request.param == "sampled":
        monkeypatch.setattr(typed, "SAMPLE_ROWS", 2)


@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.iterdir() if path.stem != "typo"))
def test_as_saved(name, cli):
    model = r2pipe.fit(SAVED / name, **ARGUMENTS)
    run = cli("fit", SAVED / name, *(f"--{key}={value}" for key, value in ARGUMENTS.items()), "--format=json")
    for summary in (model.summary, pl.DataFrame(json.loads(run.out))):
        assert summary.select("store", "n_obs", "n_dropped").rows() == [
            ("007", 10, 3 * ("missing" in name)),
            ("Zürich", 10, 0),
        ]
        close(summary["slope", "r2"], [[0.0215758, 0.89659]] * 2, 1e-5)
    weeks = model.ranges.filter(term="week").select(
        pl.col("min_value", "max_value").cast(pl.Int32).cast(pl.Date)
    )
    assert weeks.rows() == [(dt.date(2026, 1, 5), dt.date(2026, 3, 9))] * 2
    assert set(model.predict(SAVED / "clean.csv")["pred_status"]) == {"ok"}


def respelled(separator=",", spend="{:.2f}".format, week="%Y-%m-%d", quote=""):
    rows = [
        [store, dt.date.fromisoformat(day).strftime(week), spend(float(amount)), orders]
        for store, day, amount, orders in ROWS
    ]
    return "".join(separator.join(quote + cell + quote for cell in row) + "\n" for row in [HEADER, *rows])


def grouped(pattern, marks=",."):
    return lambda value: pattern.format(f"{value:,.2f}".translate(str.maketrans(",.", marks)))


WEEKS = [
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%Y/%m/%d",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y-%m-%d 00:00:00",
    "%Y-%m-%dT09:00:00+09:00",
    "%m/%d/%Y 12:00 AM",
]
VARIANTS = {
    **{f"separator {separator!r}": respelled(separator) for separator in (";", "\t", "|", ", ")},
    **{f"week {week}": respelled(";", week=week) for week in WEEKS},
    "quoted": respelled(quote='"'),
    "decimal comma": respelled(spend=grouped("{}", ".,"), quote='"'),
    "euros": respelled(";", grouped("{} €", "\u202f,")),
    "francs": respelled(";", grouped("CHF {}", "'.")),
    "exponent": respelled(spend="{:E}".format),
    "percent": respelled(spend=lambda value: f"{value * 100:.0f}%"),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "no last line end": CLEAN.strip(),
    "titles": 'sep=,\nWeekly "orders" by store\n\nspend\n' + CLEAN,
    "blank rows": CLEAN.replace("\nZ", "\n\n,,,\n  \nZ", 1) + "\n\n",
    "quoted blank rows": respelled(quote='"').replace('\n"Z', '\n"","","",""\n"Z', 1),
    "spaced blank rows": respelled(", ").replace("\nZ", "\n, , , \nZ", 1),
    "padded numbers": respelled(spend="{:.2f}\u00a0".format),
    "footer": CLEAN + '\n"Source: ERP, weekly"\nExported on Monday,,,\n(20 rows)\n',
    "total": CLEAN + "Total,,23510.00,694\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "unused columns": CLEAN.replace("\n", ',"1,234",03/04/05,"a\nb"\n').replace(
        '"1,234",03/04/05,"a\nb"', "note,note,", 1
    ),
}


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_result_as_the_clean_file(variant, save, clean):
    assert_same_results(r2pipe.fit(save(VARIANTS[variant]), **ARGUMENTS), clean)


def test_other_ways_in(save, clean, monkeypatch, tmp_path):
    lines = CLEAN.splitlines(keepends=True)
    save("".join(lines[:8]), "part [1].txt")
    save(
        "".join(";".join(reversed(line.strip().split(","))) + "\n" for line in [lines[0], *lines[8:]]),
        "part2.txt",
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    objects = [
        {"store": store, "week": week, "spend": float(spend), "orders": orders}
        for store, week, spend, orders in ROWS
    ]
    for source, options in [
        (save(gzip.compress(CLEAN.encode(), mtime=0), "a.CSV.gz"), {}),
        (save(CLEAN.encode("cp1252"), "it's [old].csv"), {"encoding": "cp1252"}),
        (save(respelled("\t").encode("utf-16"), "a.tsv"), {"encoding": "utf-16"}),
        (save("\n".join(map(json.dumps, objects)), "a.jsonl"), {}),
        (tmp_path / "part*.txt", {}),
        ("-", {}),
    ]:
        assert_same_results(r2pipe.fit(source, **ARGUMENTS, **options), clean)


def test_hive_partitions_with_columns_in_another_order(tmp_path, clean):
    for i, part in enumerate(pl.read_csv(SAVED / "clean.csv", try_parse_dates=True).partition_by("store")):
        (folder := tmp_path / f"store={part['store'][0]}").mkdir()
        part[["week", "spend", "orders"][:: 1 - 2 * i]].write_parquet(folder / "0.parquet")
    assert_same_results(r2pipe.fit(tmp_path / "**" / "*.parquet", **ARGUMENTS), clean)


def test_a_workbook_keeps_every_digit_and_asks_which_sheet(tmp_path):
    rows = sales(1).select("units", pl.col("price") * 1e-12)
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Empty")
        rows.write_excel(book, "2025", position="B3")
        rows[:9].write_excel(book, "2026")
    assert_same_results(r2pipe.fit(path, "units", "price", sheet="2025"), r2pipe.fit(rows, "units", "price"))
    with pytest.raises(r2pipe.UsageError, match=r'sheets "2025", "2026"\. Choose one with sheet'):
        r2pipe.fit(path, "units", "price")


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize(
    ("written", "keys"),
    [
        (["7", "8", "007"], ["007", "7", "8"]),
        (["US", "NA", ""], ["NA", "US", None]),
        (["10", "9", ""], [9, 10, None]),
        (["1.1", "1.10", "1e3"], ["1.1", "1.10", "1e3"]),
        (["1.2.10", "1.02.10", "3.4.11"], ["1.02.10", "1.2.10", "3.4.11"]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["13/01/2026", "01/02/2026"], [dt.date(2026, 1, 13), dt.date(2026, 2, 1)]),
    ],
)
def test_keys_stay_as_written(written, keys, save):
    path = save("g,x,y\n" + "".join(f"{key},{x},{x * x}\n" for key in written for x in range(4)))
    model = r2pipe.fit(path, "y", "x", by="g")
    assert model.summary["g"].to_list() == keys
    assert model.predict(save(f"g,x\n{written[0]},1\n"))["pred_status"].item() == "ok"


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize(
    ("values", "options", "ends"),
    [
        (["1", "2", "3", "1.6"], {}, (1, 3)),
        (["(1,200.50)", "−3", "7-", "-$4", "$5"], {}, (-1200.5, 5)),
        (["1,234", "2,345", "3,456"], {"decimal": "."}, (1234, 3456)),
        (["1,234", "2,345", "3,456"], {"decimal": ","}, (1.234, 3.456)),
        (["1.234", "2.345", "3.456", "12,5"], {}, (12.5, 3456)),
        (["1.234", "2.345", "0.456"], {}, (0.456, 2.345)),
        (["01/02/70", "01/03/70", "01/04/70"], {"date_order": "mdy"}, (1, 3)),
        (["01/01/1970", "01/01/1970", "02/01/1970", "13/01/1970"], {}, (0, 12)),
        (["1970-01-01", "1970-01-02", "1970-01-02 12:00"], {}, (0, 1.5)),
    ],
)
def test_values(values, options, ends, save):
    path = save("x;y\n" + "".join(f"{value};{i * i}\n" for i, value in enumerate(values)))
    model = r2pipe.fit(path, "y", "x", **options)
    assert model.ranges.select("min_value", "max_value").row(0) == ends
    assert model.summary["n_dropped"].item() == 0


def test_nothing_is_rounded_or_dropped_however_late(save):
    early = "g,x,y\n" + "".join(f"7,{i % 2},{i % 3}\n" for i in range(50_000))
    model = r2pipe.fit(save(early + "7,1.6,1\n007,1,1\n"), "y", "x", by="g")
    assert (model.summary["g"].to_list(), model.ranges["max_value"][0]) == (["007", "7"], 1.6)
    with pytest.raises(r2pipe.DataError, match='row 50003: "x" holds "n0ne"'):
        r2pipe.fit(save(early + "\n7,n0ne,1\n"), "y", "x")


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", (SAVED / "typo.csv").read_bytes(), 'row 5: "spend" holds "12O0.50", which is not a number'),
        ("a.csv", 'spend,orders\n"1,234",1\n"2,345",2\n999,4\n', r'"spend" is ambiguous.*decimal="\."'),
        ("a.csv", "spend;orders\n1.234;1\n2.345;2\n3.456;4\n", r'"spend" is ambiguous.*--decimal'),
        (
            "a.csv",
            "spend,orders\n03/04/2024,1\n04/05/2024,2\n05/06/2024,4\n",
            r'"spend" is ambiguous.*date_order',
        ),
        (
            "a.csv",
            "spend,orders\n2024-02-27,1\n2024-02-28,2\n2024-02-30,4\n",
            '"2024-02-30", which is not a date',
        ),
        ("a.csv", "spend;orders\n1.5;1\n2.25;2\n3,5;4\n", '"3,5", which is not a number'),
        ("a.csv", "spend,orders\n$1,1\n$2,2\n€3,4\n", "more than one currency"),
        ("a.csv", "spend,orders\nlow,1\nhigh,2\nlow,4\n", '"spend" holds text'),
        (
            "a.csv",
            CLEAN.replace("1375.50", "1,375.50"),
            "more cells than the header's 4: '007,2026-01-19,1,375.50,42'",
        ),
        ("a.csv", CLEAN[:-9], "fewer cells"),
        ("a.csv", CLEAN.replace("Z", '"Z', 1), "quote that is not closed"),
        ("a.csv", CLEAN.encode("cp1252"), "is not utf-8 text. Give its encoding"),
        ("a.csv", CLEAN.encode("utf-16-le"), "Give its encoding"),
        ("a.csv", "", "is empty"),
        ("a.csv", "spend,orders\n", "no rows"),
        ("a.csv", "spend,orders,Spend\n1,2,3\n", '2 columns are called "spend"'),
        ("a.csv", "A title\nspnd,orders\n1,2\n", 'No column "spend". Did you mean "spnd"'),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-20], "Cannot read"),
        ("a.parquet", b"PAR1 and no more", "not a whole Parquet file"),
        ("a.xlsx", b"PK", "as a workbook"),
        ("a.jsonl", "", "is empty"),
        ("a.jsonl", '{"spend": 1, "orders": 2}\n{"spend": ', "not JSON Lines"),
        (
            "a.jsonl",
            '{"spend": 1, "orders": 2}\n' * 3 + '{"spend": "x", "orders": 2}',
            'row 4: "spend" holds "x"',
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_files_get_a_short_error_and_write_nothing(name, content, message, save, cli, database):
    run = cli("fit", save(content, name), "--y=orders", "--x=spend", "--database", database, "--name=m")
    assert run.code in (1, 2)
    assert run.err.count("\n") == 1
    assert pl.Series([run.err]).str.contains(message).item(), run.err
    assert not database.exists()


def test_missing_files_and_folders(save, tmp_path):
    save(CLEAN, "sales.csv")
    with pytest.raises(r2pipe.UsageError, match=r'No file .* Did you mean "sales\.csv"'):
        r2pipe.fit(tmp_path / "sale.csv", "y", "x")
    with pytest.raises(r2pipe.UsageError, match="is a folder"):
        r2pipe.fit(tmp_path, "y", "x")


def test_scoring_changes_no_other_column(catchow, save):
    scored = catchow.predict(
        save('id,version,spend,note,note,\n007,1.10,450," a ",NA,1\n8,2,$900,,"1,234",2\n')
    )
    assert scored[:, :6].rows() == [("007", "1.10", 450, " a ", "NA", 1), ("8", "2", 900, None, "1,234", 2)]


def test_csv_output_runs_no_formula_and_reads_back(cli, database):
    keys = ["=SUM(A1)", "+x", "-2+3", "@a", "'=b", "-5", "plain", "'quoted"]
    rows = pl.DataFrame({"=key": keys}).join(pl.DataFrame({"x": [-1.5, -2, -4], "y": [1, 2, 2]}), how="cross")
    rows.write_parquet("rows.parquet")
    cli("fit", "rows.parquet", "--y=y", "--x=x", "--by==key", "--database", database, "--name=m")
    cli("predict", "m", "rows.parquet", "--database", database, "--output=out.csv")
    written = pl.read_csv("out.csv")
    assert written["'=key"].unique(maintain_order=True).to_list() == [
        "'=SUM(A1)",
        "'+x",
        "'-2+3",
        "'@a",
        "''=b",
        "-5",
        "plain",
        "'quoted",
    ]
    assert written["x"].equals(rows["x"])
    assert r2pipe.evaluate("out.csv", "y", "pred", by="=key")["=key"].to_list() == sorted(keys)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_formats_own_numbers_are_never_read_as_german(options, save, tmp_path):
    rows = pl.DataFrame({"x": [1.234, 2.345, 3.456], "y": ["2,5", "3", "7,25"]})
    rows.write_excel(tmp_path / "a.xlsx")
    for path in (tmp_path / "a.xlsx", save(rows.write_ndjson(), "a.jsonl")):
        assert r2pipe.fit(path, "y", "x", **options).ranges["max_value"].to_list() == [3.456, 7.25]


def test_files_of_two_locales_are_not_read_as_one(save, tmp_path):
    save("x;y\n1,5;2\n2,5;3\n", "1.csv")
    save("x,y\n1.250,2\n2.500,3\n3.125,5\n", "2.csv")
    with pytest.raises(r2pipe.DataError, match=r'1\.csv", row 2: "x" holds "1,5"'):
        r2pipe.fit(tmp_path / "*.csv", "y", "x")


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize("values", [["5%", "9%", "7"], ["5", "9", "7%"]])
def test_percentages_beside_bare_numbers_are_ambiguous(values, save):
    with pytest.raises(r2pipe.DataError, match="more than one currency or unit"):
        r2pipe.fit(save("x,y\n" + "".join(f"{value},1\n" for value in values)), "y", "x")


def test_a_column_compared_with_text_stays_text(save):
    path = save("g,x,y\n" + "".join(f"{g},{x},{x * x}\n" for g in ("1.1", "1.10") for x in range(4)))
    assert r2pipe.fit(path, "y", "x", where="g = '1.1'").summary["n_obs"].item() == 4
    assert r2pipe.fit(path, "y", "x", where="g = 1.1").summary["n_obs"].item() == 8
