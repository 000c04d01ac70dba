"""The holdout's measures, and which rows it draws when there is no time."""

import numpy as np
import polars as pl
import pytest
from helpers import GAPMINDER, close, sales
from polars import col

import r2pipe


def test_japan_has_the_r2_that_evaluate_gives():
    rows = pl.read_csv(GAPMINDER).filter(country="Japan")
    common = {"y": "lifeExp", "x": "ln(gdpPercap)", "time": "year"}
    fit = r2pipe.fit(rows, **common).summary.row(0, named=True)
    scored = r2pipe.fit(rows[:-2], **common).predict(rows[-2:], "flag")
    evaluated = r2pipe.evaluate(scored, "lifeExp", "pred").row(0, named=True)
    close([fit["holdout_r2"], fit["holdout_rmse"]], [evaluated["r2"], evaluated["rmse"]])
    assert fit["holdout_r2"] < -10
    naive = ((rows["lifeExp"][-2:] - rows["lifeExp"][-3]) ** 2).mean() ** 0.5
    close(fit["holdout_vs_naive"], evaluated["rmse"] / naive)


@pytest.mark.parametrize(
    ("arguments", "held", "baseline"),
    [
        ({"time": "week"}, col("week") >= 80, col("week") == 79),
        ({"time": "week // 30"}, col("week") >= 60, col("week").is_between(30, 59)),
        ({"time": "week", "holdout": "week % 3 = 0"}, col("week") % 3 == 0, col("week") == 98),
        ({"time": False, "holdout": "week < 30", "intercept": False}, col("week") < 30, col("week") >= 30),
    ],
)
def test_the_naive_forecast(backend, arguments, held, baseline):
    rows = sales(1, 100).with_columns(col("units") + 1e7)
    fit = backend.fit(rows, y="units", x="price", weight="w", **arguments).summary.row(0, named=True)
    test, last = rows.filter(held), rows.filter(baseline)
    errors = test["units"].to_numpy() - np.average(last["units"], weights=last["w"])
    close(
        fit["holdout_rmse"] / fit["holdout_vs_naive"], np.average(errors**2, weights=test["w"]) ** 0.5, 1e-7
    )


def test_each_absorbed_level_repeats_its_own_last_value(backend):
    rows = sales(3, 50)
    fit = backend.fit(rows, y="units", x="price", absorb="store", time="week").summary.row(0, named=True)
    errors = rows.select(e=col("units") - col("units").filter(week=39).first().over("store"), week="week")
    close(
        fit["holdout_rmse"] / fit["holdout_vs_naive"],
        (errors.filter(col("week") > 39)["e"] ** 2).mean() ** 0.5,
    )


def test_held_out_outcomes_that_do_not_vary_have_no_r2():
    rows = sales(1, 20).with_columns(units=pl.when(col("week") < 16).then("units").otherwise(0.1))
    fit = r2pipe.fit(rows, "units", "price", time="week").summary.row(0, named=True)
    assert (fit["holdout_n"], fit["holdout_r2"]) == (4, None)


def discrete(height):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, height)
    return pl.DataFrame({"x": x, "y": (rng.random(height) < 0.3 + 0.2 * x).astype(int)})


def test_identical_rows_are_drawn_apart(backend):
    fit = backend.fit(discrete(5000), y="y", x="x", holdout=0.3).summary.row(0, named=True)
    assert 1400 < fit["holdout_n"] < 1600
    assert fit["holdout_r2"] == pytest.approx(fit["r2"], abs=0.04)


def test_neither_row_order_nor_an_unused_column_changes_the_draw(backend):
    rows = discrete(500)
    first, second = (
        backend.fit(each, y="y", x="x", holdout=0.3).summary.select("holdout_n", "holdout_rmse").row(0)
        for each in (rows, rows.reverse().with_row_index("unused"))
    )
    close(first, second)
