"""Any mix of arguments, on groups that are mostly awkward, gives a result or a clear refusal."""

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import close, sales

import r2pipe

CHOICES = {
    "y": ["units", "ln(units)"],
    "x": [["price"], ["ln(price)", "promo"], ["price", "price^2"], ["diff(price)"], []],
    "categorical": [None, None, "season"],
    "absorb": [None, None, "week % 3"],
    "cluster": [None, None, None, "week // 4"],
    "weight": [None, "w"],
    "time": [False, "week", "week"],
    "pool": [False, True],
    "window": [None, None, 12],
    "holdout": [None, None, 0.3],
    "intercept": [True, True, True, False],
    "diagnostics": [True, True, True, False],
    "margin": [None, "10%"],
    "se": ["auto", "auto", "auto", "classical", "hc1"],
}


def awkward_stores(seed):
    store, week = pl.col("store"), pl.col("week")

    def changed(name, **values):
        value = pl.col(name)
        for key, new in values.items():
            value = pl.when(store == int(key[1:])).then(new).otherwise(value)
        return value.alias(name)

    return (
        sales(18, 36, seed)
        .filter((store > 3) | (week <= store))
        .with_columns(
            changed(
                "price",
                s4=5.0,
                s5=None,
                s6=1e9 + pl.col("price"),
                s7=1e200 * pl.col("price"),
                s8=pl.when(week == 7).then(9000.0).otherwise("price"),
            ),
            changed(
                "units", s9=3.0, s10=2 * pl.col("price"), s11=pl.when(week == 3).then(1e7).otherwise("units")
            ),
            changed("week", s12=None),
            changed("season", s13=pl.lit("winter")),
        )
    )


def coherent_arguments(seed):
    rng = np.random.default_rng(seed)
    while True:
        chosen = {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
        try:
            return chosen, r2pipe.fit(awkward_stores(seed), by="store", **chosen)
        except r2pipe.UsageError:
            continue


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", [*range(15), 44])
def test_it_is_fitted_stored_explained_and_scored(seed):
    chosen, model = coherent_arguments(seed)
    assert model.summary["fit_status"][14:].to_list() == ["ok"] * 4
    with duckdb.connect() as connection:
        model.write(connection, "m")
        model = r2pipe.load(connection, "m")
    assert all(model.explain(group) for group in (None, 0, 4, 10))

    scored = model.residuals(awkward_stores(seed)).filter(pl.col("pred_status") == "ok")
    weight = pl.col("w") if chosen["weight"] else pl.lit(1.0)
    sums = scored.group_by("store").agg(n=pl.len(), squares=(weight * pl.col("residual") ** 2).sum())
    fitted = model.summary.filter(fit_status="ok").join(sums, on="store", how="left")
    assert fitted["n"].to_list() == fitted["n_obs"].to_list()
    close(fitted["squares"], fitted["ss_res"], 1e-4, 1e-9)
