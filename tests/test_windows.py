"""Every window, against a separate fit of its rows."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from helpers import assert_same_results, close, exact_fit, sales

import r2pipe
from r2pipe.passes import windows

X = ["price", "promo"]


def assert_equal_to_separate_fits(model, rows, x=X, weight=None, intercept=True):
    for (store, start, end), found in model.windows.group_by("store", "window_start", "window_end"):
        used = rows.filter(pl.col("week").is_between(start, end), store=store)
        assert found["n_obs"][0] == used.height
        if used.height <= len(x) + intercept:
            assert found["estimate"].null_count() == found.height
            continue
        expected = exact_fit(used[x].rows(), used["units"], weight and used[weight].to_list(), intercept)
        close(found["std_error"], expected["std_error"], 1e-8)
        close(found["estimate"], expected["estimate"], 1e-8, 1e-8 * found["std_error"].min())
        close(found["r2"][0], expected["r2"], 1e-8)


def with_gaps(groups=2, weeks=70):
    return sales(groups, weeks).filter(
        pl.col("week") % 9 != 4, ~pl.col("week").is_between(30, 39) | (pl.col("store") == 0)
    )


@pytest.mark.parametrize("options", [{"weight": "w"}, {"intercept": False}], ids=str)
def test_equal_to_separate_fits(backend, options):
    rows = with_gaps()
    model = backend.fit(
        rows,
        y="units",
        x=X,
        by="store",
        time="week",
        window=13,
        every=5,
        se="classical",
        diagnostics=False,
        **options,
    )
    assert model.windows["window_end"].unique().sort().to_list() == list(range(14, 70, 5))
    assert model.windows.filter(window_end=69)["window_start"].unique().to_list() == [57]
    assert_equal_to_separate_fits(model, rows, **options)


@pytest.mark.parametrize(
    "change",
    [
        {"price": pl.col("price") + 1e9, "units": pl.col("units") + 1e9, "week": pl.col("week") + 10**9},
        {name: pl.col(name) * 1e6 ** (pl.col("week") / 69) for name in ("price", "units")},
        {"price": (level := 1e6 ** (pl.col("week") / 69)), "units": 2 * level + pl.col("w")},
        {name: pl.col(name) + 1e6 * (pl.col("week") > 35) for name in ("price", "units")},
        {"promo": pl.when(pl.col("week") < 40).then(0.1).otherwise("promo")},
        {"promo": pl.col("price") + 1e-5 * pl.col("promo")},
    ],
    ids=["offset", "growth", "tight growth", "jump", "constant at first", "collinear"],
)
def test_hard_series_keep_their_digits(change, monkeypatch):
    monkeypatch.setattr(windows, "PART_VALUES", 1)
    rows = with_gaps().with_columns(**change)
    model = r2pipe.fit(rows, "units", X, "store", time="week", window=20, every=7, se="classical")
    assert model.windows.height == 2 * 8 * 3
    assert_equal_to_separate_fits(model, rows)


def test_errors_are_a_jackknife_of_six_blocks_and_the_main_fit_is_unchanged():
    rows = sales(2, 60)
    model = r2pipe.fit(rows, "units", X, "store", time="week", window=24, every=12, weight="w")
    assert_same_results(model, r2pipe.fit(rows, "units", X, "store", time="week", weight="w"))
    for end in (23, 35, 47, 59):
        used = rows.filter(pl.col("week").is_between(end - 23, end))
        expected = r2pipe.fit(used, "units", X, "store", cluster="week // 4", weight="w").coefficients
        columns = ["estimate", "std_error", "conf_low", "conf_high"]
        close(model.windows.filter(window_end=end)[columns], expected[columns], 1e-8)


@pytest.mark.parametrize(
    ("times", "window", "every", "n_obs", "count"),
    [
        (
            pl.date_range(dt.date(2024, 1, 1), dt.date(2025, 12, 22), "1w", eager=True),
            "52 weeks",
            "4 weeks",
            52,
            14,
        ),
        (
            pl.date_range(dt.date(2022, 3, 1), dt.date(2025, 2, 1), "1mo", eager=True),
            "1 year",
            "1 quarter",
            12,
            9,
        ),
        (
            pl.date_range(dt.date(2022, 3, 1), dt.date(2025, 2, 1), "1mo", eager=True).dt.month_end(),
            "1 year",
            "1 month",
            12,
            25,
        ),
        (
            pl.datetime_range(dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 5, 23), "1h", eager=True),
            "10 hours",
            "1 hour",
            10,
            111,
        ),
        (pl.Series(np.arange(50) / 10), 1.2, 0.1, 12, 39),
    ],
    ids=["weeks", "months", "month ends", "hours", "tenths"],
)
def test_every_window_of_a_regular_series_is_whole(times, window, every, n_obs, count):
    rows = sales(1, len(times)).with_columns(week=times)
    found = r2pipe.fit(rows, "units", "price", time="week", window=window, every=every).windows.filter(
        term="price"
    )
    assert found["n_obs"].to_list() == [n_obs] * count
    assert found.select("window_start", "window_end").row(-1) == (times[-n_obs], times[-1])


def test_a_window_without_the_reference_level_has_no_estimates_of_the_category():
    rows = sales(1, 60).filter((pl.col("week") < 30) | (pl.col("season") != "spring"))
    found = r2pipe.fit(rows, "units", "price", categorical="season", time="week", window=30).windows
    assert found["estimate"].is_null().to_list() == [False] * 4 + [True, False, True, True]


def test_intervals_cover_with_autocorrelated_errors():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 104, 400))
    for week in range(1, 104):
        x[week] += 0.7 * x[week - 1]
        noise[week] += 0.7 * noise[week - 1]
    rows = pl.DataFrame(
        {"x": x.ravel(), "y": noise.ravel(), "t": np.repeat(range(104), 400), "g": np.tile(range(400), 104)}
    )
    found = r2pipe.fit(rows, "y", "x", "g", time="t", window=52, every=26, diagnostics=False).windows.filter(
        term="x"
    )
    assert found.select(((pl.col("conf_low") < 0) & (pl.col("conf_high") > 0)).mean()).item() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"absorb": "season"}, "cannot go with absorb"),
        ({"cluster": "season"}, "cannot go with cluster"),
        ({"every": 0.001}, "Raise every"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(sales(), "units", X, time="week", window=10, **arguments)
