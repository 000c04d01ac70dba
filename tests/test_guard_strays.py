"""A few mistyped training rows must not open the guard, and must stay `ok` themselves."""

import logging

import numpy as np
import polars as pl
import pytest
from helpers import sales

import r2pipe


def weather(n, typos=(1048,), seed=0):
    rng = np.random.default_rng(seed)
    wind, heat = rng.uniform(4, 43, n), rng.normal(size=n)
    wind[: 2 + len(typos)] = [4, 43, *typos]
    return pl.DataFrame(
        {
            "wind": wind,
            "heat": heat,
            "y": heat + rng.normal(size=n),
            "w": rng.uniform(0.5, 3, n),
            "site": np.arange(n) % 3,
        }
    )


def statuses(model, **columns):
    return model.predict(pl.DataFrame(columns, strict=False))["pred_status"].to_list()


def all_ok(model, rows):
    return set(model.predict(rows)["pred_status"]) == {"ok"}


@pytest.mark.parametrize("n", [12, 60, 3000])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"weight": "w"},
        {"intercept": False},
        {"diagnostics": False},
        {"margin": "10%"},
        {"absorb": "site"},
    ],
    ids=str,
)
def test_one_wild_value(n, arguments):
    rows = weather(n)
    model = r2pipe.fit(rows, "y", ["wind", "heat"], **arguments)
    heat = rows["heat"].mean()
    assert statuses(model, wind=[20, 60, 500, 1047, 1049], heat=heat, site=0) == ["ok", *["out_of_range"] * 4]
    assert all_ok(model, rows)


@pytest.mark.parametrize("typos", [[1e12], [-200], [-200, 1048], [9999] * 25, [700, 1048]], ids=str)
def test_wild_values_of_any_size_and_on_either_side(typos):
    rows = weather(3000, typos)
    model = r2pipe.fit(rows, "y", ["wind", "heat"])
    assert statuses(model, wind=[4, 43, -100, 500], heat=0) == ["ok", "ok", "out_of_range", "out_of_range"]
    assert all_ok(model, rows)


def test_a_heavy_wild_row():
    rows = weather(20).with_columns(w=pl.when(pl.col("wind") > 43).then(5).otherwise(1))
    assert statuses(r2pipe.fit(rows, "y", "wind", weight="w"), wind=[20, 500]) == ["ok", "out_of_range"]


def test_the_reason_and_the_ranges_leave_it_out():
    model = r2pipe.fit(weather(200), "y", "2 * wind")
    assert model.predict(pl.DataFrame({"wind": [500]}))["pred_reason"].item() == (
        "2 * wind = 1000 is above the fitted range 8 to 86 (wind = 500, fitted 4 to 43), which leaves out stray values"
    )
    assert model.ranges.select("max_value", "guard_high").row(0) == (2096, 86)


def correlated(n=200):
    rng = np.random.default_rng(0)
    price = rng.uniform(0, 10, n)
    return pl.DataFrame({"price": price, "cost": price + rng.normal(0, 0.3, n), "y": rng.normal(size=n)})


@pytest.mark.parametrize(
    "typo", [{"price": 900.0, "cost": 9.0}, {"price": 9.0, "cost": 0.9}], ids=["wild", "in range"]
)
def test_a_typo_does_not_hide_that_terms_move_together(backend, typo):
    clean = correlated().with_columns(g=1)
    rows = pl.concat([clean, clean[0].with_columns(**typo), clean.with_columns(g=2)])
    model = backend.fit(rows, y="y", x=["price", "cost"], by="g")
    new = pl.DataFrame({"price": [8.0, 8, 8, 8], "cost": [8.2, 4, 8.2, 4], "g": [1, 1, 2, 2]})
    assert backend.predict(model, new)["pred_status"].to_list() == ["ok", "unusual_combination"] * 2
    assert set(backend.predict(model, rows)["pred_status"]) == {"ok"}
    model.write(backend.connection, "m")
    for name in (None, "m"):
        scored = backend.query(model.predict_sql("new_rows", backend.dialect, name=name))
        assert set(scored["pred_status"]) == {"ok"}


def test_a_levels_only_row_stays_ok_beside_a_wild_value():
    rows = weather(200).with_columns(
        kind=pl.int_range(pl.len()).replace_strict({2: "a", 5: "a", 9: "b"}, default="c")
    )
    model = r2pipe.fit(rows, "y", "wind", categorical="kind")
    assert all_ok(model, rows)
    assert statuses(model, wind=500, kind="c") == ["out_of_range"]


def test_rare_flags_and_a_real_second_clump_are_not_strays():
    rows = weather(1000, np.linspace(900, 1000, 100)).with_columns(holiday=pl.int_range(pl.len()) % 300 == 0)
    model = r2pipe.fit(rows, "y", ["wind", "heat", "holiday"])
    assert statuses(model, wind=[20, 500], heat=0.1, holiday=[True, False]) == ["ok", "ok"]


def test_sound_data_is_not_read_again(caplog):
    rows = sales(50).with_columns(holiday=pl.col("week") == 3)
    with caplog.at_level(logging.DEBUG, "r2pipe.sql"):
        r2pipe.fit(rows, "units", ["price", "promo", "holiday"], by="store", categorical="season")
        assert "lower_fence" not in caplog.text
        assert "max_distance" not in caplog.text
        r2pipe.fit(weather(100), "y", "wind")
        assert "lower_fence" in caplog.text
        assert "max_distance" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_training_rows_stay_ok_however_heavy_their_tails(seed):
    rng, n = np.random.default_rng(seed), 6000
    rows = pl.DataFrame(
        {
            "g": rng.geometric(0.01, n),
            "a": rng.standard_cauchy(n),
            "b": rng.lognormal(0, 3, n).astype(np.float32),
            "kind": rng.choice(["x", "y", "z"], n, p=[0.9, 0.08, 0.02]),
            "w": rng.lognormal(size=n),
            "y": rng.normal(size=n),
        }
    ).with_columns(c=pl.col("a") + rng.standard_cauchy(n) / 100)
    arguments = [{"categorical": "kind"}, {"weight": "w", "margin": {"a": 50}}, {"absorb": "kind"}][seed]
    model = r2pipe.fit(rows, "y", ["a", "b", "c"], by="g", **arguments)
    assert (model.scoring["strays"].list.len() > 0).sum() > 20
    assert set(model.predict(rows)["pred_status"]) == {"ok", "unfitted_group"}
