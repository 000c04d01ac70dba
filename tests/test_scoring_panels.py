"""Scoring with absorbed effects and with lags, by every route."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from helpers import close, sales, statsmodels_fit
from polars.testing import assert_frame_equal

import r2pipe

NUMBERS = ["pred", "pred_low", "pred_high", "pred_leverage"]


def panel(seed, offset=0.0):
    """Two regions of shops with uneven numbers of rows: some have one, and some rows have no shop."""
    rng, n = np.random.default_rng(seed), 120
    shop = np.r_[rng.integers(0, 8, n - 4), 20, 21, 22, 23]
    x, z = rng.normal(size=n) + shop, rng.normal(size=n)
    return pl.DataFrame(
        {
            "region": rng.choice(["north", "south"], n),
            "shop": pl.Series(shop).scatter([0, 1], None),
            "x": x + offset * shop,
            "z": z,
            "w": rng.uniform(0.3, 3, n),
            "y": 2 * x - z + np.sin(shop) * (5 + offset) + rng.normal(size=n),
        }
    )


def by_every_route(backend, model, rows):
    """The residuals of these rows from Python, from the query as text, and from the stored function."""
    backend.create("plans", rows.with_columns(row_id=pl.int_range(pl.len())))
    model.write(backend.connection, "m")
    queries = [model.predict_sql("plans", backend.dialect, name=name, residuals=True) for name in (None, "m")]
    if backend.dialect != "spark":
        stored = {
            "duckdb": "FROM m_residuals('plans')",
            "postgres": "SELECT (input_row).*, * FROM m_residuals(NULL::plans)",
        }
        queries.append(stored[backend.dialect])
    loaded = r2pipe.load(backend.connection, "m")
    yield pl.concat(loaded.predict_batches("plans", residuals=True, connection=backend.connection)).sort(
        "row_id"
    )
    yield from (backend.query(query).sort("row_id") for query in queries)


@pytest.mark.parametrize("seed", range(4))
def test_absorbed_levels_score_as_dummies_do(seed):
    rows, weight = panel(seed, offset=1e4 * (seed // 2)), "w" if seed % 2 else None
    new = rows.with_columns(pl.col("x") + 0.1, pl.col("z") * 0.9, pl.col("w").reverse()).drop_nulls()
    model = r2pipe.fit(rows, "y", ["x", "z"], by="region", absorb="shop", weight=weight)
    for (region,), group in rows.drop_nulls().group_by("region"):
        shops = group["shop"].unique().to_list()
        # Each shop's own origin for x is the same model, and keeps the reference's digits.
        columns = {f"is_{shop}": (pl.col("shop") == shop).cast(float) for shop in shops}
        columns["x"] = pl.col("x") - 1e4 * (seed // 2) * pl.col("shop")
        x, fresh = [*columns, "z"], new.filter(region=region)
        fit = statsmodels_fit(group.with_columns(**columns), "y", x, weight, intercept=False)
        expected = fit.get_prediction(
            fresh.with_columns(**columns)[x].to_numpy(), weights=fresh["w"].to_numpy() if weight else 1.0
        )
        scored = model.predict(fresh, "flag")
        close(scored["pred"], expected.predicted_mean, 1e-8)
        close(scored["pred_low", "pred_high"], expected.conf_int(obs=True), 1e-8)
    assert set(model.predict(rows.drop_nulls())["pred_status"]) == {"ok"}


@pytest.mark.parametrize("absorb", ["shop", "CAST(shop AS VARCHAR)"])
def test_the_guard_knows_each_level(backend, absorb):
    rows = panel(0).with_columns(region=pl.lit(None, pl.String))
    model = r2pipe.fit(rows, "y", ["x", "z"], by="region", absorb=absorb, weight="w")
    alone = rows.filter(shop=20)
    new = pl.concat(
        [
            alone.with_columns(**change)
            for change in ({"x": pl.col("x") - 1}, {"shop": 9}, {"shop": None}, {"shop": 1})
        ],
        how="vertical_relaxed",
    )
    expected = model.residuals(new)
    assert expected["pred_status"].to_list() == ["ok", "out_of_range", "invalid_input", "unusual_combination"]
    assert expected["pred_reason"][1:3].to_list() == [
        f"{absorb} = 9 was not seen in this group",
        f"{absorb} is missing",
    ]
    assert model.predict(new, "flag")["pred"].is_null().to_list() == [False, True, True, False]
    for scored in by_every_route(backend, model, new):
        assert_frame_equal(scored[expected.columns], expected, rel_tol=1e-9)


def weekly():
    """Shuffled weeks of three stores, of which the first lacks a week."""
    return (
        sales()
        .with_columns(day=dt.date(2026, 1, 5) + pl.duration(weeks="week"))
        .with_columns(
            change=pl.col("units").log().diff().over("store"),
            cut=pl.col("price").log().diff().over("store"),
            earlier=pl.col("promo").shift(2).over("store"),
        )
        .filter((pl.col("store") > 0) | (pl.col("week") != 10))
        .sample(fraction=1, shuffle=True, seed=0)
    )


def lagged_model(rows, **arguments):
    return r2pipe.fit(rows, "diff(ln(units))", ["diff(ln(price))", "lag(promo, 2)"], time="day", **arguments)


@pytest.mark.parametrize("arguments", [{"by": "store"}, {"absorb": "store"}])
def test_lags_score_as_columns_computed_beforehand(backend, arguments):
    rows = weekly()
    lacking = pl.col("week").is_in([0, 1]) | ((pl.col("store") == 0) & pl.col("week").is_in([11, 12]))
    by_hand = r2pipe.fit(rows.filter(~lacking), "change", ["cut", "earlier"], **arguments)
    expected = by_hand.residuals(rows.with_columns(cut=pl.when(~lacking).then("cut")))
    compared = [*NUMBERS, "pred_status", "residual", "residual_z"]
    for scored in by_every_route(backend, lagged_model(rows, **arguments), rows):
        assert_frame_equal(scored[compared], expected[compared], rel_tol=1e-8)
        assert scored.filter(lacking, store=0).sort("week")["pred_reason"].to_list() == 2 * [
            "diff(ln(price)) needs the row 1 period earlier, which the new rows lack",
            "lag(promo, 2) needs the row 2 periods earlier, which the new rows lack",
        ]


def test_lags_reach_across_a_files_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("r2pipe.guard.scoring.BATCH_VALUES", 100)
    monkeypatch.setattr("r2pipe.guard.scoring.BATCH_ROWS", 10)
    rows = weekly()
    model, new = lagged_model(rows, by="store"), rows["store", "day", "price", "promo"]
    new.write_parquet(tmp_path / "new.parquet", row_group_size=10)
    batches = list(model.predict_batches(tmp_path / "new.parquet"))
    assert len(batches) > 10
    assert_frame_equal(pl.concat(batches), model.predict(new))


def test_rows_that_a_lag_cannot_place():
    rows = weekly()
    model = lagged_model(rows, by="store")
    midweek = model.predict(rows[:1].with_columns(day=dt.date(2026, 2, 5)))
    assert midweek["pred_reason"].item() == "diff(ln(price)) needs a day that is on the fitted calendar"
    with pytest.raises(r2pipe.R2PipeError, match="two rows of one series"):
        model.predict(pl.concat([rows, rows[:1]]))
