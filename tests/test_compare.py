"""Comparing models."""

import numpy as np
import polars as pl
import pytest
from helpers import sales

import r2pipe


@pytest.mark.parametrize(("time", "ranked_by"), [(False, "loo_rmse"), ("week", "holdout_rmse")])
def test_compare_ranks_by_unseen_rows_not_by_r2(time, ranked_by):
    junk = {f"junk{j}": values for j, values in enumerate(np.random.default_rng(1).normal(size=(35, 180)))}
    rows, x = sales(3, 60).with_columns(**junk), ["ln(price)", "promo"]
    table = r2pipe.compare(
        {
            name: r2pipe.fit(rows, y, terms, by="store", time=time)
            for name, y, terms in [("stuffed", "LN( units )", [*x, *junk]), ("lean", "ln(units)", x)]
        }
    )
    stuffed, lean = table.partition_by("model")
    assert (stuffed["r2"] > lean["r2"]).all()
    assert table.filter("best").select("store", "model", "ranked_by").rows() == [
        (store, "lean", ranked_by) for store in range(3)
    ]


def test_groups_fitted_on_different_rows_have_no_winner():
    rows = sales(4).with_columns(
        a=pl.when((pl.col("store") != 1) | (pl.col("week") != 3)).then("promo"),
        b=pl.when((pl.col("store") != 1) | (pl.col("week") != 4)).then("price"),
    )
    table = r2pipe.compare(
        {
            "a": r2pipe.fit(rows, "units", "a", "store", where="store < 3"),
            "b": r2pipe.fit(rows, "units", "b", "store", intercept=False),
        }
    )
    assert table.group_by("store", maintain_order=True).agg(
        pl.col("comparable").all(), pl.col("best").sum()
    ).rows() == [(0, True, 1), (1, False, 0), (2, True, 1), (3, False, 0)]


def test_different_outcomes_cannot_be_compared():
    with pytest.raises(
        r2pipe.UsageError, match=r"fits units and .* fits ln\(units\).*say nothing across outcomes"
    ):
        r2pipe.compare({y: r2pipe.fit(sales(), y, "price") for y in ("units", "ln(units)")})


def test_levels_cannot_be_ranked_against_changes():
    fits = {y: r2pipe.fit(sales(1), y, "price", time="week") for y in ("units", "diff(units)")}
    with pytest.raises(r2pipe.UsageError, match="Levels cannot be ranked against changes"):
        r2pipe.compare(fits)


def test_a_pooled_fit_is_ranked_by_the_holdout_alone():
    def fits(time):
        common = {"y": "ln(units)", "x": ["ln(price)", "promo", "w"], "by": "store", "time": time}
        return {name: r2pipe.fit(sales(80, 7), **common, pool=name == "pooled") for name in ("own", "pooled")}

    table = r2pipe.compare(fits("week"))
    assert table["ranked_by"].unique().to_list() == ["holdout_rmse"]
    assert table.filter("best", model="pooled").height > 40
    with pytest.raises(r2pipe.UsageError, match='"pooled" is pooled, so only a holdout can rank it'):
        r2pipe.compare(fits(False))
