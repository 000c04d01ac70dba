"""Every finding's advice is followed here, and the finding goes."""

from dataclasses import replace
from datetime import date

import calibration as c
import numpy as np
import polars as pl
import pytest

from r2pipe.diagnose.catalog import CATALOG

GROUPS = 40
CHANGES = {"y": "diff(y)", "x": "diff(x)"}


def sound(d):
    x = d.normal()
    return c.Sample(x + d.normal(), x)


def with_(sample, arguments=None, **columns):
    return replace(sample, others=sample.others | columns, arguments=sample.arguments | (arguments or {}))


def one_steady_price(d):
    price = np.where(np.arange(GROUPS)[:, None] < 10, d.uniform(0.333, 0.34), d.uniform(0.2, 0.5))
    return c.Sample(np.exp(d.normal() / 2) * price**-2, price, arguments={"y": "ln(y)", "x": "ln(x)"})


def outcome_among_terms(d):
    sample = sound(d)
    return with_(sample, {"x": ["x", "gross"]}, gross=1.19 * sample.y)


def persistent_errors(d):
    x = d.ar(0.5)
    return c.Sample(x + d.ar(0.6), x, arguments=c.TIMED)


def twins(d):
    sample = sound(d)
    return with_(sample, {"x": ["x", "twin"]}, twin=sample.x + d.normal() / 100)


def some_constant(d):
    sample = sound(d)
    return replace(sample, x=np.where(np.arange(GROUPS)[:, None] < 10, 1, sample.x))


def constant_beside_another(d):
    return with_(some_constant(d), {"x": ["x", "other"]}, other=d.normal())


def no_first_level(d):
    levels = np.where((np.arange(GROUPS)[:, None] == 0) & (d.t < 9), 0, 1 + d.t % 2)
    return with_(sound(d), {"categorical": {"kind": "0"}}, kind=levels)


def gaps(d):
    sample = sound(d)
    return replace(sample, x=np.where(d.t < 10, np.nan, sample.x))


def two_dates(d):
    days = np.datetime64(date(2026, 1, 1)) + d.t
    return with_(sound(d), ordered=days, shipped=days + d.t % 3)


def one_cluster(d):
    return with_(sound(d), {"cluster": "g"})


def one_promotion(d):
    return with_(sound(d), {"x": ["x", "promo"], "cluster": "t // 5"}, promo=(d.t < 3).astype(float))


def cubic(d):
    x = d.uniform(-2, 2)
    return c.Sample(x**3 + d.normal(), x)


def rare_flag(d):
    flag = (d.t < 3).astype(float)
    return c.Sample(4 * flag + (1 + 2 * flag) * d.normal(), flag)


def in_pairs(d):
    return with_(sound(d), {"by": ["g", "pair"], "pool": "pair"}, pair=np.arange(GROUPS)[:, None] // 2)


def thin_and_pooled(d):
    return with_(sound(d), {"pool": True})


# The finding, data that has it with its number of rows, and the change to the fit that its advice comes to.
CURES = [
    ("leakage", c.term_from_outcome, 30, {"x": "x"}),
    ("leakage", c.term_from_outcome, 30, {"x": "lag(y / x)", "time": "t"}),
    ("repeated_code", c.code_in_outcome, 100, {"where": "y <> -200"}),
    ("repeated_code", c.code_in_term, 100, {"x": "nullif(x, -200)"}),
    ("wild_outcome", c.one_wild_outcome, 400, {"where": "y < 30"}),
    ("influential_point", c.one_wild_term, 100, {"where": "x < 1048"}),
    ("two_clumps", c.two_clumps, 60, {"x": ["x", "x > 7"]}),
    ("two_clumps", c.two_clumps, 60, {"where": "x < 7"}),
    ("shared_trend", c.one_trend, 60, CHANGES),
    ("shared_trend", c.random_walks, 100, CHANGES),
    ("too_good", outcome_among_terms, 30, {"x": "x"}),
    ("narrow_range", one_steady_price, 30, {"pool": True}),
    ("zeros_dropped", c.zero_sales, 100, {"y": "sqrt(y)"}),
    ("wrong_shape", c.parabola, 100, {"x": ["x", "pow(x, 2)"]}),
    ("wrong_shape", c.s_curve, 100, {"x": "greatest(least(x, 1.3), -1.3)"}),
    ("wrong_shape", cubic, 100, {"x": ["x", "pow(x, 2)", "pow(x, 3)"]}),
    ("drift", c.drifting_slope, 200, {"where": "t >= 170", "window": 10}),
    ("poor_holdout", c.late_change, 100, {"where": "t >= 80"}),
    ("overfit", c.noise_terms, 25, {"x": "x"}),
    ("overfit", c.noise_terms, 25, {"pool": True}),
    ("autocorrelated", persistent_errors, 100, {"x": ["x", "lag(y)", "lag(x)"]}),
    ("autocorrelated", c.alternating_errors, 100, {"x": ["x", "lag(y)"]}),
    ("uneven_spread", c.fan, 100, {"weight": "1 / (x * x)"}),
    ("uneven_spread", c.symmetric_fan, 100, {"weight": "1 / (x * x)"}),
    ("no_std_error", one_cluster, 30, {"cluster": "t // 3"}),
    ("no_std_error", one_promotion, 50, {"cluster": None, "se": "hc3"}),
    ("small_sample", sound, 5, {"pool": True}),
    ("small_sample", rare_flag, 100, {"pool": True}),
    ("collinear", twins, 30, {"x": "(x + twin) / 2"}),
    ("aliased_term", constant_beside_another, 30, {"x": "other"}),
    ("aliased_term", constant_beside_another, 30, {"pool": True}),
    ("missing_reference", no_first_level, 30, {"categorical": {"kind": "1"}}),
    ("rows_dropped", gaps, 30, {"where": "t >= 10"}),
    ("several_times", two_dates, 30, {"time": "ordered"}),
    ("several_times", two_dates, 30, {"time": False}),
    ("small_pool", in_pairs, 30, {"pool": True}),
    ("borrowed_slope", thin_and_pooled, 5, {"pool": False}),
]
# These say how to read a fit that is as it should be.
NOTHING_TO_CURE = {"sign_flip", "r2_from_effects", "low_r2_clear_effect"}


@pytest.mark.parametrize(("code", "data", "rows", "change"), CURES)
def test_the_advice_removes_the_finding(code, data, rows, change):
    sample = data(c.Draws(GROUPS, rows))
    before, after = (c.share_with(model, code) for model in (sample.fit(), sample.fit(**change)))
    assert before >= 0.2
    assert after <= before / 8


def test_every_finding_has_its_cure_tested():
    assert {code for code, *_ in CURES} == set(CATALOG) - NOTHING_TO_CURE


def test_the_advised_square_is_not_collinear():
    model = c.parabola(c.Draws(GROUPS, 100)).fit(x=["x", "pow(x, 2)"])
    assert model.coefficients.filter(pl.col("vif") > 10, pl.col("p_value") > 0.05).height > GROUPS / 2
    assert c.share_with(model, "collinear") == 0
