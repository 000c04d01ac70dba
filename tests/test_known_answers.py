"""Published and hand-computable answers."""

import json
import math

import numpy as np
import polars as pl
import pytest
from helpers import DATA, GAPMINDER, close, exact_fit, reference_data

import r2pipe


def test_catchow(catchow):
    fit = catchow.summary.row(0, named=True)
    close([fit["intercept"], fit["slope"]], [292 / 33, 89 / 1650])
    close([fit["ss_tot"], fit["ss_res"], fit["r2"]], [749.6, 77.515, 0.89659], 1e-5)
    assert catchow.ranges.filter(term="spend").select("min_value", "max_value").row(0) == (200, 700)
    new = pl.DataFrame({"spend": [900]})
    assert catchow.predict(new)["pred"].item() is None
    assert catchow.predict(new, "flag")["pred"].item() == pytest.approx(57.39, abs=0.005)


def test_anscombe():
    model = r2pipe.fit(DATA / "anscombe.csv", y="y", x="x", by="set")
    rounded = model.summary.select(pl.col("intercept", "r2").round(2), pl.col("slope").round(3))
    assert rounded.rows() == [(3.0, 0.67, 0.5)] * 4
    assert model.findings.select("set", "code").rows() == [
        (2, "wrong_shape"),
        (3, "influential_point"),
        (4, "influential_point"),
    ]


def test_gapminder():
    model = r2pipe.fit(GAPMINDER, y="lifeExp", x="year", by="country")
    assert model.n_fitted == 142
    lowest = model.summary.sort("r2").head(3)
    assert lowest["country"].to_list() == ["Rwanda", "Botswana", "Zimbabwe"]
    close(lowest["r2"], [0.01715964, 0.03402340, 0.05623196], 0, 5e-9)


def test_awkward_groups(backend):
    rows = pl.read_csv(DATA / "awkward.csv", infer_schema=False).cast({"x": pl.Float64, "y": pl.Float64})
    model = backend.fit(rows, y="y", x="x", by="kind", se="classical")
    fits = {row["kind"]: row for row in model.summary.to_dicts()}
    errors = dict(model.coefficients.filter(term="x").select("kind", "std_error").rows())
    ranges = {
        kind: ends
        for kind, *ends in model.ranges.filter(term="x").select("kind", "min_value", "max_value").rows()
    }

    dropped = {
        "plain": 0,
        None: 0,
        "epoch_seconds": 0,
        "epoch_millis": 0,
        "null_one_side": 2,
        "infinite_x": 1,
        "nan_y": 1,
    }
    for kind, count in dropped.items():
        assert (fits[kind]["fit_status"], fits[kind]["n_obs"], fits[kind]["n_dropped"]) == ("ok", 5, count)
        close([fits[kind]["slope"], fits[kind]["r2"], errors[kind]], [0.6, 0.6, math.sqrt(0.08)], 1e-12)
        assert ranges[kind] == [1, 5] or "epoch" in kind
    close(fits["perfect"]["slope"], 3)
    assert [fits["perfect"][name] for name in ("r2", "f_value", "aic", "n_warnings")] == [1, None, None, 1]
    assert {kind: fit["fit_status"] for kind, fit in fits.items() if fit["fit_status"] != "ok"} == {
        "huge": "numeric_failure",
        **dict.fromkeys(["constant_y", "constant_y_roundoff"], "constant_outcome"),
        **dict.fromkeys(["constant_x", "constant_x_roundoff"], "no_usable_predictor"),
        **dict.fromkeys(["one_row", "two_rows", "all_null"], "too_few_rows"),
    }


def test_awkward_file_reads_as_its_values():
    summary = r2pipe.fit(DATA / "awkward.csv", y="y", x="x", by="kind").summary
    assert summary.filter(pl.col("slope").round(9) == 0.6)["n_dropped"].to_list() == [0, 0, 1, 1, 2, 0, 0]


NIST_SETS = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Longley",
    "Filip",
    *(f"Wampler{i}" for i in range(1, 6)),
]


def nist_digits(fit, name, offset=None):
    """The fewest correct digits among a set's coefficients, standard errors and R²."""
    folder = reference_data("nist")
    certified = json.loads((folder / "certified.json").read_text())[name]
    rows = pl.read_csv(folder / f"{name}.csv", infer_schema=False).cast(pl.Float64)
    inputs = [column for column in rows.columns if column != "y"]
    x = inputs + [f"pow(x, {k})" for k in range(2, (certified["degree"] or 1) + 1)]
    rows = rows.with_columns(g=0)
    if offset:
        rng = np.random.default_rng(1)
        others = {column: offset + 100 * rng.normal(size=600) for column in rows.columns}
        rows = pl.concat(
            [pl.DataFrame(others).with_columns(g=pl.int_range(600, dtype=pl.Int32) % 3 + 1), rows]
        )
    model = fit(rows, y="y", x=x, by="g", intercept=certified["intercept"], se="classical", diagnostics=False)
    terms = model.coefficients.filter(g=0)
    found = np.array([*terms["estimate"], *terms["std_error"], model.summary["r2"][0]])
    expected = np.array([*certified["coef"], *certified["se"], certified["r2"]], dtype=float)
    return -np.log10(max((abs(found - expected) / np.where(expected == 0, 1, abs(expected))).max(), 1e-16))


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist(backend, name):
    assert nist_digits(backend.fit, name) >= (7 if name in ("Filip", "Wampler5") else 9)


@pytest.mark.parametrize("offset", [1e6, 1.7e9])
@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_among_distant_groups(name, offset):
    assert nist_digits(r2pipe.fit, name, offset) >= {"Filip": 7, "Wampler4": 8, "Wampler5": 6}.get(name, 9)


def polynomial(name):
    """The powers of x and an outcome, as hard as NIST's Filip, Wampler1 and Wampler5."""
    rng = np.random.default_rng(0)
    if name == "degree 10":
        x = np.sort(rng.uniform(-8.8, -3.1, 82))
        return np.vander(x, 11, increasing=True)[:, 1:], 0.85 + 0.07 * np.tanh(x + 6) + rng.normal(
            0, 0.003, 82
        )
    powers = np.vander(np.arange(21.0), 6, increasing=True)
    noise = {"degree 5, exact": 0, "degree 5, noisy": 2e7}[name] * rng.normal(size=21)
    # The noise is orthogonal to the terms, so it leaves the coefficients near 1 and swamps them.
    noise -= powers @ np.linalg.lstsq(powers, noise)[0]
    return powers[:, 1:], powers.sum(axis=1) + noise.round()


@pytest.mark.parametrize(
    ("name", "digits"), [("degree 10", 7), ("degree 5, exact", 9), ("degree 5, noisy", 7)]
)
def test_ill_conditioned_polynomials_match_rational_arithmetic(backend, name, digits):
    powers, y = polynomial(name)
    assert np.linalg.cond(np.c_[np.ones(len(y)), powers]) > (1e15 if name == "degree 10" else 6e6)
    terms = pl.DataFrame(powers)
    model = backend.fit(terms.with_columns(y=y), y="y", x=terms.columns, se="classical", diagnostics=False)
    expected = exact_fit(terms.rows(), y)
    close(model.coefficients["estimate"], expected["estimate"], 10.0**-digits)
    close(model.coefficients["std_error"], expected["std_error"], 10.0**-digits)
    close(model.summary["r2"], [expected["r2"]], 10.0**-digits)
