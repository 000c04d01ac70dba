"""Predictions and the guard, in Python."""

import datetime as dt
import math

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import close, design_matrix, sales, statsmodels_fit
from polars.testing import assert_frame_equal

import r2pipe

X = ["price", "promo"]


def verdicts(model, mode="null", **columns):
    return (
        model.predict(pl.DataFrame(columns, strict=False), mode).select("pred_status", "pred_reason").rows()
    )


def statuses(model, **columns):
    return [status for status, _ in verdicts(model, **columns)]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("intercept", [True, False])
def test_agrees_with_statsmodels(weight, intercept):
    rows, new = sales(1), sales(1, seed=5).drop("w")
    scored = r2pipe.fit(rows, "units", X, weight=weight, intercept=intercept, level=0.8).predict(new, "flag")
    fit, design = statsmodels_fit(rows, "units", X, weight, intercept), design_matrix(new, X, intercept)
    mean_weight = rows["w"].mean() if weight else 1.0
    expected = fit.get_prediction(design, weights=mean_weight)
    close(scored["pred"], expected.predicted_mean)
    close(scored["pred_low", "pred_high"], expected.conf_int(obs=True, alpha=0.2))
    close(scored["pred_leverage"], mean_weight * np.diag(design @ fit.normalized_cov_params @ design.T))


@pytest.mark.parametrize("diagnostics", [True, False])
def test_a_logged_outcome_comes_back_with_duans_correction(diagnostics):
    rows = sales(1).with_columns(log=pl.col("units").log())
    scored = r2pipe.fit(rows, "ln(units)", X, diagnostics=diagnostics).predict(rows)
    fit = statsmodels_fit(rows, "log", X)
    close(scored["pred_original"], np.exp(fit.fittedvalues) * np.exp(fit.resid).mean())
    close(scored["pred_original_low", "pred_original_high"], np.exp(fit.get_prediction().conf_int(obs=True)))


def test_the_three_modes(catchow):
    rows = pl.DataFrame({"spend": [450, 900, 100, None]})
    assert catchow.predict(rows)["pred"].is_null().to_list() == [False, True, True, True]
    assert catchow.predict(rows, "flag")["pred"].is_null().to_list() == [False, False, False, True]
    assert catchow.predict(rows[:1], "error")["pred_status"].item() == "ok"
    with pytest.raises(r2pipe.ExtrapolationError, match="spend = 100 is below the fitted range 200 to 700"):
        catchow.predict(rows[2:3], "error")
    with pytest.raises(r2pipe.UsageError, match='Did you mean "flag"'):
        catchow.predict(rows, "flags")


def test_rows_come_back_whole_and_in_order():
    model = r2pipe.fit(sales(), "units", "price", by="store")
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"store": rng.integers(0, 5, 300_000), "price": rng.integers(0, 12, 300_000)}
    ).with_columns(note=pl.lit("a", pl.Categorical))
    scored = model.predict(rows)
    assert scored[:, :3].equals(rows)
    lines = scored.join(model.summary, on="store").filter(pred_status="ok")
    close(lines["pred"], lines["intercept"] + lines["slope"] * lines["price"], floor=1e-9)
    assert (scored["pred_status"] == "unknown_group").equals(rows["store"] > 2)
    assert model.predict(rows.clear()).schema == scored.schema


@pytest.mark.parametrize("mode", ["null", "flag"])
def test_no_missing_or_infinite_input_is_ok(mode):
    model = r2pipe.fit(sales(1), "units", ["ln(price)", "promo"], categorical="season")
    bad = [None, math.nan, math.inf, -math.inf]
    rows = pl.DataFrame(
        {"price": [*bad, 0, -1, *[5] * 5], "promo": [*[0] * 6, *bad, 0], "season": ["winter"] * 10 + [None]},
        strict=False,
    )
    assert model.predict(rows, mode).select(
        "pred_status", "pred", "pred_low", "pred_leverage"
    ).unique().rows() == [("invalid_input", None, None, None)]


def test_in_every_range_yet_far_from_the_data():
    rng = np.random.default_rng(0)
    x1 = rng.uniform(0, 10, 200)
    rows = pl.DataFrame({"x1": x1, "x2": x1 + rng.normal(0, 0.3, 200), "y": x1 + rng.normal(size=200)})
    assert statuses(r2pipe.fit(rows, "y", ["x1", "x2"]), x1=[9, 9], x2=[1, 9]) == [
        "unusual_combination",
        "ok",
    ]
    assert statuses(r2pipe.fit(rows, "y", ["x1", "x2"], diagnostics=False), x1=[9, 11], x2=[1, 9]) == [
        "ok",
        "out_of_range",
    ]


def test_a_row_that_breaks_a_dependence_has_no_prediction_even_when_flagged():
    rows = sales(1).with_columns(total=pl.col("price") + 2 * pl.col("promo"))
    model = r2pipe.fit(rows, "units", [*X, "total"])
    scored = model.predict(
        pl.DataFrame({"price": [5, 5], "promo": [0.25, 0.25], "total": [5.5, 5.5001]}), "flag"
    )
    assert scored.select("pred_status", pl.col("pred").is_null()).rows() == [
        ("ok", False),
        ("unusual_combination", True),
    ]


def test_a_short_flight_for_a_carrier_that_only_flew_far(flights):
    model = r2pipe.fit(flights, "arr_delay", ["distance", "dep_delay"], by="carrier")
    assert verdicts(model, carrier=["HA", "HA"], distance=[200, 4983], dep_delay=[5, 5]) == [
        ("out_of_range", "distance = 200 is below the fitted range 4983 to 4983"),
        ("ok", None),
    ]


def test_a_row_of_leverage_one_does_not_loosen_the_guard():
    rows = pl.DataFrame({"x": [8] * 10 + [19], "y": [6.6, 5.8, 7.7, 8.8, 8.5, 7, 5.3, 5.6, 7.9, 6.9, 12.5]})
    assert statuses(r2pipe.fit(rows, "y", "x"), x=[8, 15, 19]) == ["ok", "unusual_combination", "ok"]


@pytest.mark.parametrize("margin", [{"WEEK": 39}, {"week": "100%"}, "100%"])
def test_the_leverage_test_leaves_a_margin_alone(margin):
    model = r2pipe.fit(sales(1), "units", ["week", "promo"], margin=margin)
    assert model.ranges.filter(term="week").select("guard_low", "guard_high").row(0) == (-39, 78)
    assert verdicts(model, week=[78, 79], promo=[0, 0]) == [
        ("ok", None),
        ("out_of_range", "week = 79 is above the fitted range 0 to 39 and its margin"),
    ]
    leverage = model.predict(pl.DataFrame({"week": [39, 78], "promo": [0, 0]}))["pred_leverage"]
    assert leverage[1] > 4 * leverage[0]


def test_reasons_show_raw_inputs_and_dates():
    rows = pl.DataFrame(
        {
            "price": [1, 2, 4, 8, 3],
            "day": [dt.date(2026, 1, d) for d in (5, 9, 6, 7, 20)],
            "y": [3, 1, 4, 1, 5],
        }
    )
    model = r2pipe.fit(rows, "y", ["ln(price)", "day"])
    assert [
        reason for _, reason in verdicts(model, price=[10, 2], day=[dt.date(2026, 1, 9), dt.date(2027, 3, 1)])
    ] == [
        "ln(price) = 2.302585 is above the fitted range 0 to 2.079442 (price = 10, fitted 1 to 8)",
        "day = 2027-03-01 is above the fitted range 2026-01-05 to 2026-01-20",
    ]


def test_a_float_range_accepts_the_same_decimal_as_a_double():
    model = r2pipe.fit(
        pl.DataFrame({"x": pl.Series([0.1, 0.3, 0.5, 0.7], dtype=pl.Float32), "y": [1, 3, 2, 5]}), "y", "x"
    )
    assert statuses(model, x=[0.1, 0.7, 0.7001]) == ["ok", "ok", "out_of_range"]


def test_a_fraction_is_not_rounded_to_the_fitted_integer_type():
    rows = pl.DataFrame({"n": range(10), "y": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]})
    model = r2pipe.fit(rows, "y", "floor(n * 2)")
    fit = model.summary.row(0, named=True)
    close(model.predict(pl.DataFrame({"n": [2.5]}))["pred"], [fit["intercept"] + 5 * fit["slope"]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"store": [1]}, 'No column "price"'),
        ({"store": ["1"], "price": [3]}, '"store" held numbers when the model was fitted'),
        ({"store": [1], "price": ["3"]}, '"price" held numbers'),
        ({"store": [1], "price": [3], "Pred": [0]}, 'already have a column "pred"'),
    ],
)
def test_unsuitable_rows(rows, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(sales(), "units", "price", by="store").predict(pl.DataFrame(rows))


def test_rows_in_any_form(catchow):
    rows = pl.DataFrame({"SPEND": pl.Series([450, 900], dtype=pl.Int32), "note": ["a", "b"]})
    for form in (rows.lazy(), rows.to_pandas(), rows.to_arrow(), rows.to_arrow().to_reader()):
        assert catchow.predict(form).equals(catchow.predict(rows))


def test_batches_span_a_files_row_groups_in_order(catchow, tmp_path, monkeypatch):
    monkeypatch.setattr("r2pipe.guard.scoring.BATCH_VALUES", 8 * 300_000)
    rows = pl.DataFrame({"spend": np.linspace(200, 700, 500_000)})
    rows.write_parquet(tmp_path / "new.parquet", row_group_size=50_000)
    batches = list(catchow.predict_batches(tmp_path / "new.parquet"))
    assert len(batches) == 2
    close(pl.concat(batches)["pred"], catchow.predict(rows)["pred"])


@pytest.mark.parametrize("margin", [{"PRICE": 2}, {"price": "25%"}])
@pytest.mark.parametrize(
    ("x", "bounds"),
    [
        (["ln(price)"], [[math.log(2), math.log(14)]]),
        (["price", "pow(price - 3, 2)"], [[2, 14], [0, 121]]),
        (["ln(price) AS elasticity", "promo"], [[math.log(2), math.log(14)], [1, 3]]),
        (["price * promo"], [[2, 42]]),
    ],
)
def test_a_margin_for_the_column_behind_a_term(x, bounds, margin):
    rows = pl.DataFrame({"price": [4, 6, 7, 9, 12] * 3, "promo": [1, 2, 3] * 5, "y": np.sin(range(15))})
    model = r2pipe.fit(rows, "y", x, margin=margin)
    close(model.ranges.filter(role="predictor")["guard_low", "guard_high"], bounds)
    assert statuses(model, price=[2, 14, 14.1], promo=[1, 3, 3]) == ["ok", "ok", "out_of_range"]


def test_a_margin_past_where_a_term_is_defined_and_one_in_days():
    rows = sales(1).with_columns(day=dt.date(2020, 1, 6) + pl.duration(weeks=4 * pl.col("week")))
    model = r2pipe.fit(rows, "units", ["ln(price)", "year(day)"], margin={"price": 3, "day": 300})
    days = [dt.date(2021, 6, 1), dt.date(2023, 12, 1), dt.date(2024, 1, 1)]
    assert statuses(model, price=[0.3, 5, 5], day=days) == ["ok", "ok", "out_of_range"]


@pytest.mark.parametrize("role", ["by", "categorical", "absorb"])
def test_a_float_never_stands_for_several_large_ids(backend, role):
    ids = [2**53, 2**53 + 1, 2**24, 2**24 + 1, 7]
    rows = sales(5).with_columns(store=pl.col("store").replace_strict(range(5), ids))
    model = r2pipe.fit(rows, "units", "price", **{role: "store"})
    for dtype, expected in [
        (pl.Int64, "ok ok ok"),
        (pl.Float64, "invalid_input ok ok"),
        (pl.Float32, "invalid_input invalid_input ok"),
    ]:
        new = pl.DataFrame({"store": pl.Series(ids[::2]).cast(dtype), "price": 5.0})
        scored = backend.query(model.predict_sql(backend.create("t", new), backend.dialect)).sort(
            "store", descending=True
        )
        assert scored["pred_status"].to_list() == expected.split()
    assert "store is too large to match" in scored["pred_reason"][0]


def test_order_survives_a_connection_that_does_not_keep_it(catchow):
    with duckdb.connect(config={"preserve_insertion_order": False, "threads": 4}) as connection:
        connection.execute("CREATE TABLE t AS SELECT range AS i, 450 AS spend FROM range(1000000) ORDER BY i")
        assert catchow.predict("t", connection=connection)["i"].is_sorted()


@pytest.mark.parametrize("arguments", [{"margin": "5%"}, {"absorb": "store", "weight": "w"}], ids=str)
def test_lists_give_what_columns_give(backend, monkeypatch, arguments):
    rows = sales().with_columns(twice=2 * pl.col("price"))
    rows[3, "promo"] = 500
    model = r2pipe.fit(rows, "ln(units)", ["price", "promo", "twice"], categorical="season", **arguments)
    changes = [{"price": None}, {"promo": 9}, {"twice": 9}, {"season": pl.lit("dry")}, {"store": 9}]
    new = pl.concat([rows, *(rows[0].with_columns(**change) for change in changes)], how="vertical_relaxed")
    expected = model.predict(new, "flag")
    monkeypatch.setattr("r2pipe.guard.query.MOST_UNPACKED_TERMS", 0)
    assert_frame_equal(backend.predict(model, new, "flag"), expected, rel_tol=1e-9)


def test_the_query_grows_with_the_terms_and_not_their_square():
    def length(levels):
        rows = sales(levels, 4)
        return len(
            r2pipe.fit(rows, "units", categorical="store", diagnostics=False, se="classical").predict_sql(
                "t", name="m"
            )
        )

    assert length(64) < 2.1 * length(33)


def test_dates_as_text_and_untidy_labels_match_as_they_were_fitted(tmp_path):
    rows = sales(2).with_columns(
        store=pl.col("store").replace_strict({0: "A", 1: "A "}),
        day=(dt.date(2026, 1, 5) + pl.duration(weeks="week")).cast(pl.String),
    )
    model = r2pipe.fit(rows, "units", ["price", "day"], by="store")
    rows.write_csv(tmp_path / "new.csv")
    scored = model.predict(rows)
    assert set(scored["pred_status"]) == {"ok"}
    close(model.predict(tmp_path / "new.csv")["pred"], scored["pred"])


def test_a_borrowed_slope_is_used_within_the_margin():
    rows = sales(12).with_columns(price=pl.when(pl.col("store") == 0).then(5.0).otherwise("price"))
    rows[45, "price"] = 900
    model = r2pipe.fit(rows, "ln(units)", "ln(price)", by="store", pool=True, margin={"price": 1})
    scored = model.predict(pl.DataFrame({"store": [0, 0, 0, 1], "price": [5.0, 5.9, 6.1, 50]}))
    assert scored["pred_status"].to_list() == ["ok", "ok", "out_of_range", "out_of_range"]
    slope = model.coefficients.filter(store=0, term="ln(price)")["estimate"].item()
    close(scored["pred"][1] - scored["pred"][0], slope * math.log(5.9 / 5))
    assert set(model.predict(rows)["pred_status"]) == {"ok"}
