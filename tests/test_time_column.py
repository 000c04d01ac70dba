"""The time of a fit: found when it is forgotten, read from text, and never silently empty."""

from datetime import date

import duckdb
import polars as pl
import pytest
from helpers import assert_same_results, sales
from polars import col

import r2pipe

MONDAY = date(2026, 1, 5)
ROWS = sales().with_columns(
    day=MONDAY + pl.duration(weeks="week"),
    opened=MONDAY - pl.duration(days="store"),
    recalled=pl.when(col("week") % 9 == 0).then(MONDAY + pl.duration(days="week")),
)
FIT = {"y": "units", "x": "price", "by": "store"}


def test_the_one_date_that_varies_within_groups_is_the_time(backend):
    model = backend.fit(ROWS, **FIT)
    assert (model.design.time.name, model.design.time_detected) == ("day", True)
    assert_same_results(model, r2pipe.fit(ROWS, **FIT, time="day"))


@pytest.mark.parametrize("kind", ["frame", "lazy", "pandas", "csv", "parquet", "query"])
def test_the_time_is_found_in_every_kind_of_source(kind, tmp_path):
    rows, path = ROWS.drop("recalled"), tmp_path / f"rows.{kind}"
    if kind in ("csv", "parquet"):
        getattr(rows, f"write_{kind}")(path)
    with duckdb.connect() as connection:
        connection.register("weekly", rows)
        sources = {
            "frame": rows,
            "lazy": rows.lazy(),
            "pandas": rows.to_pandas(),
            "query": "SELECT * FROM weekly",
        }
        model = r2pipe.fit(sources.get(kind, path), **FIT, connection=connection if kind == "query" else None)
    assert (model.design.time.name, model.summary["holdout_n"].to_list()) == ("day", [8] * 3)


def test_the_command_and_the_stored_run_say_which_time_was_found(cli):
    ROWS.write_csv("rows.csv")
    fit = ["fit", "rows.csv", "--y=units", "--x=price", "--by=store"]
    assert 'Took "day" as the time' in cli(*fit, "--database=w.duckdb", "--name=m").err
    design = r2pipe.load("w.duckdb", "m").design
    assert (design.time.name, design.time_detected) == ("day", True)
    assert "Took" not in cli(*fit, "--time=false").err


def test_rows_without_a_date_cost_no_query(caplog):
    def queries(**arguments):
        caplog.clear()
        with caplog.at_level("DEBUG", "r2pipe.sql"):
            r2pipe.fit(sales(), **FIT, **arguments)
        return len(caplog.records)

    assert queries() == queries(time=False) > 0


def test_several_dates_are_only_named():
    rows = ROWS.with_columns(paid=col("day").cast(pl.Datetime) + pl.duration(hours=5))
    design = r2pipe.fit(rows, **FIT).design
    assert (design.time, design.time_candidates) == (None, ("day", "paid"))
    with pytest.raises(r2pipe.UsageError, match=r"window needs a time.*one of day, paid"):
        r2pipe.fit(rows, **FIT, window="8 weeks")


@pytest.mark.parametrize("arguments", [{"time": False}, {"y": "day"}, {"by": "day"}, {"where": "week = 3"}])
def test_a_date_that_is_not_the_time(arguments):
    design = r2pipe.fit(ROWS, **FIT | arguments).design
    assert design.time is None or design.time.name != "day"


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M"])
def test_iso_text_in_a_table_is_a_time(backend, form):
    rows = ROWS.with_columns(col("day").cast(pl.Datetime).dt.strftime(form))
    assert_same_results(backend.fit(rows, **FIT, time="day"), r2pipe.fit(ROWS, **FIT, time="day"))


def test_other_text_is_refused_and_shown(backend):
    rows = ROWS.with_columns(col("day").cast(pl.String).replace("2026-01-12", "12/01/2026"))
    with pytest.raises(r2pipe.DataError, match='"day" holds the text "12/01/2026"'):
        backend.fit(rows, **FIT, time="day")


def test_a_term_of_yyyymmdd_numbers_in_a_table_is_refused(backend):
    rows = ROWS.select("units", "week", stamp=col("day").dt.strftime("%Y%m%d").cast(pl.Int32))
    with pytest.raises(r2pipe.DataError, match=r'such as 20260105.* write CAST\("stamp" AS DOUBLE\)'):
        backend.fit(rows, y="units", x=["week", "stamp"])
    assert backend.fit(rows, y="units", x='CAST("stamp" AS DOUBLE)').n_fitted == 1
    one_is_no_date = pl.concat([rows, rows[:1].with_columns(col("stamp") + 50)])
    assert backend.fit(one_is_no_date, y="units", x="stamp").n_fitted == 1


@pytest.mark.parametrize("time", ["CAST(season AS DOUBLE)", "nothing"])
def test_a_time_with_no_value_is_an_error(time):
    with pytest.raises(r2pipe.DataError, match="has no value in any row"):
        r2pipe.fit(ROWS.with_columns(nothing=pl.lit(None, pl.Date)), **FIT, time=time)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": False, "window": 8}, "window needs a time"),
        ({"time": "day", "window": 8}, 'so window needs a unit, as in "8 days"'),
        ({"time": "day", "window": "8 weeks", "every": 2}, "so every needs a unit"),
        ({"time": "week", "window": "8 weeks"}, "so window must be a plain number"),
    ],
)
def test_a_window_must_suit_the_time(arguments, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(ROWS, **FIT, **arguments)
