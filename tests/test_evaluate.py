import math

import polars as pl
import pytest
from helpers import DATA, close, sales
from sklearn import metrics

import r2pipe


def test_r2_is_not_squared_correlation():
    scores = r2pipe.evaluate(DATA / "estimates.csv", actual="y", predicted="y_estimated")
    close(scores.select("ss_tot", "ss_res", "r2").row(0), [1938, 8.2425, 1 - 8.2425 / 1938])


def test_matches_scikit_learn(backend):
    rows = sales().with_columns(guess=50 / pl.col("price"))
    scores = r2pipe.evaluate(
        backend.create("t", rows), "units", "50 / price", by="store", connection=backend.connection
    )
    for score, group in zip(scores.to_dicts(), rows.partition_by("store"), strict=True):
        y, guess = group["units"], group["guess"]
        close(
            [score[name] for name in ("r2", "rmse", "mae", "bias")],
            [
                metrics.r2_score(y, guess),
                metrics.root_mean_squared_error(y, guess),
                metrics.mean_absolute_error(y, guess),
                (guess - y).mean(),
            ],
        )


def test_awkward_groups(backend):
    groups = {
        "constant": ([0.3, 0.1 + 0.2], [1, 2]),
        "empty": ([None], [1]),
        "far": ([1e14 + 1, 1e14 + 2, 1e14 + 4], [1e14 + 1, 1e14 + 2, 1e14 + 3]),
        "gaps": ([1, 2, 3, None, math.nan, 5], [1, 2, 4, 1, 1, math.inf]),
        "huge": ([1e200, 3e200], [0, 0]),
        None: ([1, 2, 3], [3, 2, 1]),
    }
    rows = pl.concat(
        [
            pl.DataFrame({"a": a, "p": p}, schema={"a": float, "p": float}).with_columns(
                g=pl.lit(g, pl.String)
            )
            for g, (a, p) in groups.items()
        ]
    )
    scores = r2pipe.evaluate(backend.create("t", rows), "a", "p", by="g", connection=backend.connection)
    assert scores.select("g", "n_obs", "n_dropped").rows() == list(
        zip(groups, [2, 0, 3, 3, 2, 3], [0, 1, 0, 3, 0, 0], strict=True)
    )
    close(scores["r2"], [None, None, 11 / 14, 0.5, None, -3])


def test_no_rows():
    with pytest.raises(r2pipe.DataError, match="no rows"):
        r2pipe.evaluate(sales().clear(), "units", "price")


def test_weights_match_scikit_learn(backend):
    rows = sales(1).with_columns(guess=50 / pl.col("price"))
    unusable = rows[:4].with_columns(w=pl.Series([None, 0, -1, math.inf], dtype=float))
    table = backend.create("t", pl.concat([rows, unusable]))
    scores = r2pipe.evaluate(table, "units", "guess", weight="w", connection=backend.connection)
    measures = (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error)
    expected = [measure(rows["units"], rows["guess"], sample_weight=rows["w"]) for measure in measures]
    close(scores.select("r2", "rmse", "mae", "n_dropped").row(0), [*expected, 4])
