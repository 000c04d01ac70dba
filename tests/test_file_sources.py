"""A project's file sources keep the values that their files hold."""

import datetime as dt
import textwrap

import duckdb
import polars as pl
import pytest
from helpers import close

import r2pipe

VERSIONS = {"1.1": 1, "1.10": 2, "1E3": 3, "1000": 4}
BUILDS = "version,x,y\n" + "".join(
    f"{version},{x},{slope * x + x % 2}\n" for version, slope in VERSIONS.items() for x in range(5)
)
FIT = "regressions: {m: {from: model, y: y, x: x, by: release}}"


@pytest.fixture
def build(tmp_path):
    """Builds a project of these files. Returns a function that queries its database."""

    def run(config, files, folder=tmp_path):
        files = {"r2pipe.yml": f"database: w.duckdb\n{textwrap.dedent(config)}", **files}
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        r2pipe.build(folder)

        def query(sql):
            with duckdb.connect(folder / "w.duckdb", read_only=True) as connection:
                return connection.execute(sql).fetchall()

        return query

    return run


@pytest.mark.parametrize(
    "sql",
    [
        "select version as release, x, y from {}",
        "with a as (select r.version as v, x, y from {} r) select trim(v) as release, x, y from a order by v",
    ],
)
def test_a_key_that_a_model_renames_stays_as_written(sql, build):
    files = {"a.csv": BUILDS, "models/model.sql": sql.format("{{ source('raw') }}")}
    query = build(f"sources: {{raw: {{path: a.csv}}}}\n{FIT}", files)
    assert dict(query("SELECT release, round(slope, 9) FROM m_summary")) == VERSIONS


def test_a_python_model_cannot_be_followed_so_two_spellings_are_a_question(build):
    code = "def model(ctx):\n    return ctx.source('raw').rename({'version': 'release'})\n"
    files = {"a.csv": BUILDS, "models/model.py": code}
    with pytest.raises(r2pipe.BuildError) as error:
        build(f"sources: {{raw: {{path: a.csv}}}}\n{FIT}", files)
    assert 'holds both 1.1 and 1.10. Say whether these are one number or two names: types={"version"' in str(
        error.value.results
    )
    query = build(f"sources: {{raw: {{path: a.csv, types: {{version: text}}}}}}\n{FIT}", files)
    assert dict(query("SELECT release, round(slope, 9) FROM m_summary")) == VERSIONS


def test_a_renamed_term_is_a_number_and_an_unused_column_merges_nothing(build):
    files = {
        "a.csv": "price,y,version,country\n1.5,3,1.1,NA\n1.50,3,1.10,NA\n2.50,5,2,NA\n3,6,2,NA\n",
        "models/model.sql": "select * rename (price as p) from {{ source('raw') }}",
    }
    query = build("sources: {raw: {path: a.csv}}\nregressions: {m: {from: model, y: y, x: p}}", files)
    close(query("SELECT slope FROM m_summary"), [[2]])
    assert query("FROM raw LIMIT 2") == [(1.5, 3, "1.1", "NA"), (1.5, 3, "1.10", "NA")]


@pytest.mark.parametrize("source", ["plans", "model"])
def test_a_prediction_shows_the_columns_that_it_passes_through_as_written(source, build):
    config = f"""
        sources: {{raw: {{path: a.csv}}, plans: {{path: b.csv}}}}
        regressions: {{m: {{from: raw, y: y, x: x}}}}
        predictions: {{scored: {{regression: m, from: {source}}}}}
    """
    files = {
        "a.csv": BUILDS,
        "b.csv": "x,build,country,n\n1.50,1.10,NA,7\n2,1.20,NA,8\n",
        "models/model.sql": "select x, build, country, n from {{ source('plans') }}",
    }
    rows = build(config, files)("SELECT x, build, country, n FROM scored ORDER BY x")
    assert rows == [(1.5, "1.10", "NA", 7), (2, "1.20", "NA", 8)]


def test_a_glob_in_a_folder_with_brackets(build, tmp_path):
    files = {"data/1.csv": "x\n1\n", "data/2.csv": "x\n2\n", "data/3.csv": "x\n3\n"}
    query = build('sources: {raw: {path: "data/[12].csv"}}', files, tmp_path / "sales [old]")
    assert query("FROM raw") == [(1,), (2,)]


@pytest.mark.parametrize("first", [1234567890123456781, 9007199254740993])
def test_long_ids_keep_every_digit_beside_a_bad_one(first, build):
    ids = [first, first + 1, first + 2]
    files = {
        "a.csv": "id,x\n" + "".join(f"{each},1\n" for each in [*ids, "1.5"]),
        "contracts.py": "import pandera.polars as pa\n\nIds = pa.DataFrameSchema({'id': pa.Column(int)})\n",
    }
    config = (
        "sources: {raw: {path: a.csv}, valid: {path: a.csv, schema: 'contracts:Ids', on_invalid: quarantine}}"
    )
    query = build(config, files)
    assert query("FROM valid") == [(each, 1) for each in ids]
    assert query("SELECT id FROM raw LIMIT 3") == [(str(each),) for each in ids]


def test_the_file_options_in_yaml(build):
    config = """
        sources:
          raw: {path: a.csv, missing: [-200, "***"], lines: 2-7, types: {day: "%d%m%Y"}, keep_totals: true}
          open_ended: {path: a.csv, missing: -200, lines: [9, null]}
    """
    table = "day,y\n01022024,15\n02022024,-200.0\n03022024,***\n04022024,27\n,42\n"
    query = build(config, {"a.csv": f"a,b\n{table}\nday,z\n1,-200\n2,5\n"})
    days = [dt.date(2024, 2, day) for day in range(1, 5)]
    assert query("FROM raw") == list(zip([*days, None], [15, None, None, 27, 42], strict=True))
    assert query("FROM open_ended") == [(1, None), (2, 5)]


def test_a_date_column_that_no_node_names_is_the_time(build):
    config = """
        sources: {raw: {path: a.csv}}
        regressions: {m: {from: raw, y: y, x: x}}
        predictions: {scored: {regression: m, from: raw}}
    """
    rows = "".join(f"{day}.01.2026,{day % 7},{day % 5}\n" for day in range(1, 29))
    query = build(config, {"a.csv": f"day,x,y\n{rows}"})
    assert query("SELECT se_kind FROM m_summary") == [("time_blocks",)]


def test_a_model_may_parse_a_compact_date_itself(build):
    files = {
        "a.csv": "day,y\n20241230,2\n20241231,4\n20250101,6\n",
        "models/model.sql": "select strptime(day::varchar, '%Y%m%d') as day, y from {{ source('raw') }}",
    }
    query = build("sources: {raw: {path: a.csv}}\nregressions: {m: {from: model, y: y, x: day}}", files)
    close(pl.Series(query("SELECT slope FROM m_summary")[0]), [2])
