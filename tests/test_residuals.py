"""Residuals of new rows, and intervals that follow a row's own weight."""

import io
import math

import numpy as np
import polars as pl
import pytest
from helpers import close, design_matrix, sales, statsmodels_fit
from polars.testing import assert_frame_equal

import r2pipe

X = ["price", "promo"]
ADDED = ["residual", "residual_z", "outside_interval"]


def in_order(scored):
    return pl.DataFrame(scored.toArrow() if hasattr(scored, "toArrow") else scored).sort("week")


def test_residuals_agree_with_statsmodels(backend):
    rows, new = (sales(1, seed=seed).with_columns(log=pl.col("units").log()) for seed in (0, 1))
    model = r2pipe.fit(rows, "ln(units)", X, weight="w", level=0.8)
    scored = in_order(model.residuals(backend.create("t", new), "flag", connection=backend.connection))
    fit = statsmodels_fit(rows, "log", X, "w")
    expected = fit.get_prediction(design_matrix(new, X), weights=new["w"].to_numpy())
    residual, (low, high) = new["log"] - expected.predicted_mean, expected.conf_int(obs=True, alpha=0.2).T
    close(scored["residual"], residual)
    close(scored["residual_z"], residual / expected.se_obs)
    assert scored["outside_interval"].to_list() == list(
        (new["log"] < pl.Series(low)) | (new["log"] > pl.Series(high))
    )
    assert 0 < scored["outside_interval"].sum() < 20
    assert_frame_equal(scored.drop(ADDED), model.predict(new, "flag"), rel_tol=1e-9)


def test_a_row_without_an_outcome_or_a_prediction_has_no_residual(catchow):
    rows = pl.DataFrame(
        {"spend": [450, 450, 450, 900], "orders": [None, math.nan, math.inf, 50]}, strict=False
    )
    scored = catchow.residuals(rows)
    assert scored["pred_status"].to_list() == ["ok", "ok", "ok", "out_of_range"]
    assert scored[ADDED].unique().rows() == [(None, None, None)]


def test_round_off_is_inside_a_perfect_fits_interval():
    rows = pl.DataFrame({"x": np.arange(1, 30) / 7}).with_columns(y=0.1 + pl.col("x") / 3)
    scored = r2pipe.fit(rows, "y", "x").residuals(pl.concat([rows, rows[:1].with_columns(y=0.2)]))
    assert scored["outside_interval"].to_list() == [False] * 29 + [True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, 'No column "orders"'), ({"orders": 1, "Residual": 0}, 'already have a column "residual"')],
)
def test_unsuitable_rows(catchow, columns, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        catchow.residuals(pl.DataFrame({"spend": 450, **columns}))


def test_the_command(catchow, cli, database):
    catchow.write(database, "ads")
    pl.DataFrame({"spend": [450, 450], "orders": [33, 90]}).write_csv("week.csv")
    run = cli("residuals", "ads", "week.csv", "--database", database, "--format", "csv")
    scored = pl.read_csv(io.StringIO(run.out))
    close(scored["residual"], np.array([33, 90]) - (292 / 33 + 450 * 89 / 1650))
    assert scored["outside_interval"].to_list() == [False, True]


def test_intervals_cover_rows_of_every_weight():
    def drawn(seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 20, 6000)
        return pl.DataFrame({"x": x, "y": 2 * x + x * rng.normal(size=x.size)})

    scored = r2pipe.fit(drawn(0), "y", "x", weight="1 / (x * x)").residuals(drawn(1), "flag")
    missed = scored.group_by(pl.col("x") // 7).agg(pl.col("outside_interval").mean())
    close(missed["outside_interval"], 0.05, 0, floor=0.015)


@pytest.mark.parametrize("column", ["w", "c0"])
def test_a_stored_query_takes_the_weight_from_rows_that_bring_it(backend, column):
    rows = sales(1).rename({"w": column})
    model, fit = r2pipe.fit(rows, "units", X, weight=column), statsmodels_fit(rows, "units", X, column)
    new, mean = (
        rows[:5].with_columns(pl.Series(column, [9, None, 0, -1, math.inf], float)),
        rows[column].mean(),
    )

    def upper_ends(frame):
        return in_order(backend.query(model.predict_sql(backend.create("t", frame), backend.dialect)))[
            "pred_high"
        ]

    def expected(weights):
        return fit.get_prediction(design_matrix(new, X), weights=np.array(weights)).conf_int(obs=True)[:, 1]

    close(upper_ends(new), expected([9, mean, math.nan, math.nan, math.nan]))
    close(upper_ends(new.drop(column)), expected([mean] * 5))
