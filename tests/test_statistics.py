"""Every statistic against statsmodels, or against real refits."""

import numpy as np
import polars as pl
import pytest
from helpers import close, design_matrix, sales, statsmodels_fit
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson

import r2pipe

X = ["price", "promo"]
WEIGHTS = pytest.mark.parametrize("weight", [None, "w"])


def assert_agrees(fit, terms, expected, tolerance=1e-8, level=0.95):
    close(terms["estimate"], expected.params, tolerance)
    close(terms["std_error"], expected.bse, tolerance)
    close(terms["p_value"], expected.pvalues, tolerance, 1e-300)
    close(terms["conf_low", "conf_high"], expected.conf_int(1 - level), tolerance)
    close(
        [fit[name] for name in ("r2", "adj_r2", "f_value", "f_p_value", "aic", "bic", "sigma", "df_resid")],
        [
            expected.rsquared,
            expected.rsquared_adj,
            expected.fvalue,
            expected.f_pvalue,
            expected.aic,
            expected.bic,
            expected.scale**0.5,
            expected.df_resid,
        ],
        tolerance,
        1e-300,
    )


@pytest.mark.parametrize(
    ("by", "groups"), [(["carrier", "origin"], 35), (["carrier", "origin", "dest"], 439)]
)
def test_flights(flights, by, groups):
    model = r2pipe.fit(flights, y="arr_delay", x=["distance", "dep_delay"], by=by, se="classical")
    assert (model.summary.height, model.summary["n_dropped"].sum()) == (groups, 9430)
    rows, terms, one_distance = (
        flights.partition_by(by, as_dict=True),
        model.coefficients.partition_by(by, as_dict=True),
        0,
    )
    for fit in model.summary.to_dicts():
        key = tuple(fit[name] for name in by)
        used = rows[key].drop_nulls()
        varying = [name for name in ("distance", "dep_delay") if used[name].n_unique() > 1]
        assert (fit["n_obs"], fit["n_dropped"]) == (used.height, rows[key].height - used.height)
        assert (fit["fit_status"] == "ok") == (bool(varying) and used.height > len(varying) + 1)
        if fit["fit_status"] == "ok":
            one_distance += varying == ["dep_delay"]
            estimated = terms[key].filter(~pl.col("aliased"))
            assert estimated["term"].to_list() == ["(intercept)", *varying]
            assert_agrees(fit, estimated, statsmodels_fit(used, "arr_delay", varying))
    assert one_distance >= 3


@WEIGHTS
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("se", "cov_type"), [("classical", "nonrobust"), ("hc1", "HC1"), ("hc3", "HC3")])
def test_errors(weight, intercept, se, cov_type):
    rows = sales(1)
    model = r2pipe.fit(rows, y="units", x=X, weight=weight, intercept=intercept, se=se, level=0.9)
    expected = statsmodels_fit(rows, "units", X, weight, intercept, cov_type=cov_type)
    assert_agrees(model.summary.row(0, named=True), model.coefficients, expected, level=0.9)
    assert model.summary["r2_kind"].item() == ("centered" if intercept else "uncentered")


def test_robust_errors_need_no_diagnostics():
    rows = sales(1)
    model = r2pipe.fit(rows, y="units", x=X, se="hc3", diagnostics=False)
    close(model.coefficients["std_error"], statsmodels_fit(rows, "units", X, cov_type="HC3").bse)
    assert model.summary.select("loo_r2", "max_leverage", "n_warnings").row(0) == (None, None, None)


@WEIGHTS
def test_influence_and_serial_correlation(weight):
    rows = sales(1)
    model = r2pipe.fit(rows.reverse(), y="units", x=X, weight=weight, time="week")
    root = rows["w"].sqrt() if weight else 1.0
    whitened = rows.select(pl.col("units", *X) * root, one=root * pl.ones(rows.height, eager=True))
    expected = statsmodels_fit(whitened, "units", ["one", *X], intercept=False)
    influence = expected.get_influence()
    close(
        model.summary.select("max_leverage", "max_cooks_d", "durbin_watson").row(0),
        [influence.hat_matrix_diag.max(), influence.cooks_distance[0].max(), durbin_watson(expected.resid)],
    )


@WEIGHTS
def test_vif(weight):
    rows, x = sales(1).with_columns(near=pl.col("price") + 0.2 * pl.col("w")), [*X, "near"]
    vif = r2pipe.fit(rows, y="units", x=x, weight=weight).coefficients["vif"][1:]
    close(
        vif,
        [1 / (1 - statsmodels_fit(rows, name, [o for o in x if o != name], weight).rsquared) for name in x],
    )
    if not weight:
        close(vif, [variance_inflation_factor(design_matrix(rows, x), j) for j in (1, 2, 3)])


def test_q_values():
    slopes = r2pipe.fit(sales(40, 8), y="units", x="promo", by="store").coefficients.filter(term="promo")
    close(slopes["q_value"], multipletests(slopes["p_value"], method="fdr_bh")[1])


@WEIGHTS
def test_leave_one_out_matches_refits(weight):
    rows = sales(1, 25)
    refits = (statsmodels_fit(pl.concat([rows[:i], rows[i + 1 :]]), "units", X, weight) for i in range(25))
    errors = rows["units"].to_numpy() - [
        row @ fit.params for row, fit in zip(design_matrix(rows, X), refits, strict=True)
    ]
    w = rows["w"].to_numpy() if weight else np.ones(25)
    fit = r2pipe.fit(rows, y="units", x=X, weight=weight).summary.row(0, named=True)
    close(
        [fit["loo_rmse"], fit["loo_r2"]],
        [np.sqrt(w @ errors**2 / w.sum()), 1 - w @ errors**2 / fit["ss_tot"]],
    )


@WEIGHTS
@pytest.mark.parametrize(
    ("arguments", "held"),
    [
        ({"time": "week"}, pl.col("week") >= 80),
        ({"time": "week", "holdout": 0.5}, pl.col("week") >= 50),
        ({"time": "week // 30"}, pl.col("week") >= 60),  # A time is held out whole.
        ({"holdout": "season = 'winter'"}, pl.col("season") == "winter"),
    ],
)
def test_holdout_matches_a_refit(weight, arguments, held):
    rows = sales(1, 100)
    model = r2pipe.fit(rows, y="units", x=X, weight=weight, level=0.7, **arguments)
    training, test = rows.filter(~held), rows.filter(held)
    w, y = test["w"].to_numpy() if weight else np.ones(test.height), test["units"].to_numpy()
    predicted = statsmodels_fit(training, "units", X, weight).get_prediction(
        design_matrix(test, X), weights=w
    )
    low, high = predicted.conf_int(obs=True, alpha=0.3).T
    ss_res = w @ (y - predicted.predicted_mean) ** 2
    mean = np.average(y, weights=w)
    close(
        model.summary.select("holdout_n", "holdout_rmse", "holdout_r2", "holdout_coverage").row(0),
        [
            test.height,
            np.sqrt(ss_res / w.sum()),
            1 - ss_res / (w @ (y - mean) ** 2),
            np.mean((low <= y) & (y <= high)),
        ],
    )
    close(model.coefficients["estimate"], statsmodels_fit(rows, "units", X, weight).params)


def test_a_share_without_time_holds_out_the_same_rows_in_any_order(backend):
    rows = sales(1, 2000)
    first, second = (
        backend.fit(each, y="units", x=X, holdout=0.25).summary for each in (rows, rows.reverse())
    )
    assert 430 < first["holdout_n"].item() == second["holdout_n"].item() < 570
    close(first["holdout_rmse"], second["holdout_rmse"])


def test_holdout_leaves_out_rows_that_training_cannot_predict():
    rows = sales(1, 50).with_columns(
        season=pl.when(pl.col("week") > 46).then(pl.lit("new")).otherwise("season")
    )
    fit = r2pipe.fit(rows, y="units", x=X, categorical="season", time="week").summary
    dummies = rows.with_columns(a=pl.col("season") == "summer", b=pl.col("season") == "winter")
    errors = (
        rows["units"][40:47]
        - design_matrix(dummies[40:47], [*X, "a", "b"])
        @ statsmodels_fit(dummies[:40], "units", [*X, "a", "b"]).params
    )
    close(fit.select("holdout_n", "holdout_rmse").row(0), [7, (errors**2).mean() ** 0.5])


@pytest.mark.parametrize(
    ("arguments", "levels"),
    [
        ({"categorical": "season"}, ["summer", "winter"]),
        ({"categorical": {"season": "summer"}}, ["spring", "winter"]),
        ({"categorical": ["season"], "intercept": False}, ["spring", "summer", "winter"]),
    ],
)
def test_categories(arguments, levels):
    rows = sales(1).with_columns(**{level: pl.col("season") == level for level in levels})
    model = r2pipe.fit(
        pl.concat([rows, rows[:2].with_columns(season=None)]),
        y="units",
        x="price",
        se="classical",
        **arguments,
    )
    assert model.coefficients["term"].to_list()[-len(levels) :] == [f"season={level}" for level in levels]
    assert model.summary["n_dropped"].item() == 2
    expected = statsmodels_fit(rows, "units", ["price", *levels], intercept=arguments.get("intercept", True))
    close(model.coefficients["estimate", "std_error"], np.c_[expected.params, expected.bse])


def test_a_group_without_the_reference_level_still_predicts():
    rows = sales(2).filter((pl.col("store") == 0) | (pl.col("season") != "spring"))
    model = r2pipe.fit(rows, y="units", x="price", by="store", categorical="season")
    lacking = rows.filter(store=1).with_columns(winter=pl.col("season") == "winter")
    expected = statsmodels_fit(lacking, "units", ["price", "winter"])
    close(model.coefficients.filter(store=1)["estimate"], [None, expected.params[1], None, None])
    close(model.predict(lacking)["pred"], expected.fittedvalues)
    assert model.findings.filter(code="missing_reference")["store"].to_list() == [1]
    assert model.findings.filter(code="aliased_term").is_empty()
    refused = model.predict(lacking[:1].with_columns(season=pl.lit("spring")), "flag")
    assert refused.select("pred", "pred_reason").row(0) == (
        None,
        "season = spring was not seen in this group",
    )
