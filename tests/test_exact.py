"""Seeded random tables against rational arithmetic."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from helpers import assert_same_results, close, exact_fit, orange_juice, sales, statsmodels_fit
from threadpoolctl import threadpool_info, threadpool_limits

import r2pipe
from r2pipe.engines.dialects import DUCKDB
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.estimate.moments import Moments
from r2pipe.passes import scanner, totals
from r2pipe.passes.scanner import Scanner


@pytest.fixture(params=["SQL", "BLAS"])
def either_sum(request, monkeypatch):
    """Both ways of summing products and finding coordinates, the second in batches that split the groups."""
    monkeypatch.setattr(Scanner, "is_wide", request.param == "BLAS")
    monkeypatch.setattr(totals, "MANY_PAIRS", 0)
    monkeypatch.setattr(scanner, "BATCH_VALUES", 200)


def random_table(seed):
    """Groups that differ in offset and scale, in columns of mixed types, with gaps and a NULL key."""
    rng = np.random.default_rng(seed)
    terms = [f"x{j}" for j in range(rng.integers(1, 5))]
    dtypes = {
        name: [pl.Float64, pl.Float32, pl.Int32, pl.Int64, pl.Decimal(24, 3)][rng.integers(5)]
        for name in [*terms, "y"]
    }
    parts = []
    for key in ["a", "b", "c", "d", None]:
        n, columns = rng.integers(14, 40), {}
        base = rng.normal(size=(len(terms), n))
        base[-1] += rng.choice([0, 30]) * base[0]
        for (name, dtype), values in zip(
            dtypes.items(), [*base, rng.normal(size=len(terms)) @ base + rng.normal(size=n)], strict=True
        ):
            offset = rng.choice([0, 100] if dtype == pl.Float32 else [0, 1e3, -1e6, 1.7e9])
            scale = 10.0 ** rng.integers(-2, 7) if dtype == pl.Float64 else 100
            columns[name] = pl.Series(offset + scale * values).scatter(rng.integers(n), None).cast(dtype)
        if seed % 3 == 0:  # Exactly collinear in this group.
            columns["copy"] = (
                (columns["x0"].cast(pl.Float64) * 2) if key in ("a", None) else pl.Series(rng.normal(size=n))
            )
        parts.append(
            pl.DataFrame(columns).with_columns(
                key=pl.lit(key, pl.String),
                w=pl.Series(rng.choice([0, 0.25, 1, 7.5, 300], n, p=[0.04, *[0.24] * 4])),
            )
        )
    table = pl.concat(parts)
    arguments = {
        "y": "y",
        "x": [c for c in table.columns if c[0] in "xc"],
        "by": "key",
        "weight": "w" if seed % 2 else None,
    }
    return table, arguments | {"intercept": seed % 5 > 0}


@pytest.mark.usefixtures("either_sum")
@pytest.mark.parametrize("seed", range(45))
def test_matches_rational_arithmetic(seed):
    table, arguments = random_table(seed)
    model, weighted = r2pipe.fit(table, se="classical", **arguments), arguments["weight"]
    for fit in model.summary.to_dicts():
        group = table.filter(pl.col("key").eq_missing(fit["key"]))
        used = group.drop_nulls([*arguments["x"], "y"]).filter(pl.col("w") > 0 if weighted else True)
        values = used.drop("key").cast(pl.Float64)
        expected = exact_fit(
            values[arguments["x"]].rows(),
            values["y"],
            weighted and values["w"].to_list(),
            arguments["intercept"],
        )
        terms = model.coefficients.filter(pl.col("key").eq_missing(fit["key"]))

        assert (fit["fit_status"], fit["n_obs"], fit["n_dropped"]) == (
            "ok",
            used.height,
            group.height - used.height,
        )
        assert terms["aliased"].to_list() == [value is None for value in expected["estimate"]]
        # Without an intercept, offsets of 1e9 make the columns collinear to 11 digits.
        tolerance = 1e-8 if arguments["intercept"] else 1e-4
        close(terms["std_error"], expected["std_error"], tolerance)
        close([fit["r2"], fit["ss_res"]], [expected["r2"], expected["ss_res"]], tolerance)
        for found, estimate, error in zip(
            terms["estimate"], expected["estimate"], expected["std_error"], strict=True
        ):
            assert found == (estimate and pytest.approx(estimate, rel=tolerance, abs=tolerance * error))


@pytest.mark.parametrize("seed", range(45))
def test_every_training_row_is_ok(seed):
    table, arguments = random_table(seed)
    rng = np.random.default_rng(seed)
    table = table.with_columns(
        kind=pl.Series(rng.choice(["usual", "other", "rare"], table.height, p=[0.6, 0.36, 0.04])),
        day=pl.Series(
            [dt.date(2026, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(0, 900, table.height)]
        ),
    )
    arguments["x"] += ["day"] * (seed % 4 == 0)
    model = r2pipe.fit(table, categorical="kind", margin="10%" if seed % 7 == 0 else None, **arguments)
    fitted = model.summary.filter(fit_status="ok")
    training = table.join(fitted, on="key", how="semi", nulls_equal=True).drop_nulls([*arguments["x"], "y"])
    training = training.filter(pl.col("w") > 0 if arguments["weight"] else True)
    assert model.predict(training)["pred_status"].to_list() == ["ok"] * fitted["n_obs"].sum()


@pytest.mark.usefixtures("either_sum")
@pytest.mark.parametrize("seed", range(1, 5))
def test_row_order_and_other_groups_change_nothing(seed):
    table = sales(4, 30, seed).with_columns(pl.col("week") // 3)  # Three rows share each time.
    arguments = {
        "y": "ln(units)",
        "x": ["price", "promo"],
        "by": "store",
        "time": "week",
        "categorical": "season",
        "weight": "w" if seed % 2 else None,
    }
    model = r2pipe.fit(table, **arguments)
    assert_same_results(r2pipe.fit(table.sample(fraction=1, shuffle=True, seed=seed), **arguments), model)

    wild = [
        sales(1, 200, seed).with_columns(pl.col("store") + 10 + i, pl.col("price") * scale + offset)
        for i, (scale, offset) in enumerate([(1, 1e13), (1e170, 0), (1e-170, 0), (0, 5)])
    ]
    crowd = r2pipe.fit(pl.concat([*wild, table]), **arguments)
    assert crowd.summary["fit_status"].to_list()[4:] == ["ok", "numeric_failure", "numeric_failure", "ok"]
    for name in ("summary", "coefficients", "ranges", "findings"):
        object.__setattr__(crowd, name, getattr(crowd, name).filter(pl.col("store") < 10))
    assert_same_results(crowd, model, ignore=["q_value"])


@pytest.mark.usefixtures("either_sum")
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_combination_up_to_round_off_is_aliased(dtype):
    rows = (
        sales(1, 5000)
        .cast({"price": dtype, "promo": dtype})
        .with_columns(total=pl.col("price") * 0.1 + pl.col("promo"))
    )
    full = r2pipe.fit(rows, y="units", x=["price", "promo", "total", "w"])
    reduced = r2pipe.fit(rows, y="units", x=["price", "promo", "w"])
    assert full.coefficients["aliased"].to_list() == [False, False, False, True, False]
    close(full.coefficients["estimate"].drop_nulls(), reduced.coefficients["estimate"])


def test_integers_are_exact_up_to_their_last_digit():
    rows = pl.DataFrame({"x": [1_700_000_000_000_000 + i for i in range(1, 6)], "y": [2, 4, 5, 4, 5]})
    close(r2pipe.fit(rows, y="y", x="x").summary.select("slope", "r2").row(0), [0.6, 0.6])


def test_more_terms_than_rows_is_too_few_rows():
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(5, 9)), schema=list("abcdefghy"))
    assert r2pipe.fit(rows, y="y", x=list("abcdefgh")).summary["fit_status"].item() == "too_few_rows"


@pytest.mark.usefixtures("either_sum")
@pytest.mark.parametrize("by", [None, "store"])
def test_a_table_without_a_usable_row_has_too_few(by):
    summary = r2pipe.fit(sales(1).with_columns(price=np.inf), y="units", x="price", by=by).summary
    assert summary.select("fit_status", "n_dropped").rows() == [("too_few_rows", 40)]


def test_the_widest_model_allowed_agrees_with_statsmodels():
    x = [f"x{j}" for j in range(DUCKDB.max_terms)]
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(400, len(x) + 1)), schema=[*x, "y"])
    model = r2pipe.fit(rows.with_columns(key=pl.lit("a")), y="y", x=x, by="key", se="hc3")
    expected = statsmodels_fit(rows, "y", x, cov_type="HC3")
    close(model.coefficients["estimate"], expected.params, floor=1e-12)
    close(model.coefficients["std_error"], expected.bse)


@pytest.mark.parametrize(
    "arguments",
    [
        {"weight": "w", "holdout": 0.3},
        {"time": "week", "window": 20, "categorical": "season"},
        {"time": "week", "absorb": "season", "weight": "w"},
        {"cluster": "week % 7", "absorb": "season", "holdout": "promo > 1"},
        {"se": "hc1", "pool": True, "intercept": False},
        {"diagnostics": False, "categorical": "week = 3"},
    ],
    ids=str,
)
def test_numpy_gives_what_sql_gives(arguments, monkeypatch):
    rows = sales(6, 50).sample(fraction=1, shuffle=True, seed=0)
    rows = rows.with_columns(rows["promo"].scatter([3, 9], [400.0, None]), pl.col("store").replace(2, None))
    expected = r2pipe.fit(rows, "ln(units)", ["price", "promo"], "store", **arguments)
    monkeypatch.setattr(Scanner, "is_wide", True)
    monkeypatch.setattr(totals, "MANY_PAIRS", 0)
    monkeypatch.setattr(scanner, "BATCH_VALUES", 600)
    model = r2pipe.fit(rows, "ln(units)", ["price", "promo"], "store", **arguments)
    assert_same_results(model, expected, 1e-7)
    assert model.predict(rows)["pred_status"].equals(expected.predict(rows)["pred_status"])


@pytest.mark.parametrize("by", ["store", None])
@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime, pl.Float32, pl.Decimal(9, 2), pl.Categorical], ids=str
)
def test_levels_of_any_type_and_a_group_without_usable_rows(dtype, by, either_sum):
    rows = sales(3, 60).with_columns(pl.when(pl.col("store") > 0).then("price"), number=pl.col("week") % 5)
    rows = rows.with_columns(
        label=rows["number"].cast(pl.String if dtype == pl.Categorical else pl.Int32).cast(dtype)
    )
    model = r2pipe.fit(
        rows, "units", "price", by, categorical=["label", "season"], time=False, se="classical"
    )
    used = rows.filter(store=2) if by else rows.drop_nulls("price")
    dummies = used.select("number", "season").to_dummies().drop("number_0", f"season_{used['season'].min()}")
    expected = statsmodels_fit(used.hstack(dummies), "units", ["price", *dummies.columns])
    close(model.coefficients["estimate"].tail(expected.params.size), expected.params)
    assert model.summary["n_dropped"].to_list() == ([60, 0, 0] if by else [60])


def test_blas_gets_its_threads_back_after_fits_at_once(monkeypatch):
    monkeypatch.setattr(Scanner, "is_wide", True)
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        models = list(pool.map(lambda _: r2pipe.fit(sales(), "units", "price", "store"), range(6)))
        assert threadpool_info()[: len(before)] == before
    for model in models:
        assert_same_results(model, models[0])


def test_many_computed_terms_are_planned_as_one_step(monkeypatch):
    rng, steps = np.random.default_rng(0), []
    rows = pl.DataFrame(rng.uniform(1, 9, (5000, 41))).with_columns(g=pl.int_range(pl.len()) % 2)
    relation = DuckDBEngine._relation

    def planned(engine, sql):
        steps.append(
            engine.connection.execute(f"EXPLAIN (FORMAT json) {sql}").fetchone()[1].count("PROJECTION")
        )
        return relation(engine, sql)

    monkeypatch.setattr(DuckDBEngine, "_relation", planned)
    x = [f"ln({name})" for name in rows.columns[1:-1]]
    model = r2pipe.fit(rows, "column_0", x, "g", se="classical", diagnostics=False)
    assert 0 < max(steps) < 20
    logs = rows.filter(g=0).with_columns(pl.col(rows.columns[1:-1]).log())
    close(
        model.coefficients.filter(g=0)["estimate"],
        statsmodels_fit(logs, "column_0", rows.columns[1:-1]).params,
    )


def test_many_levels_on_real_data_do_not_stall():
    x = ["ln(price)", "deal", "feat"]
    model = r2pipe.fit(orange_juice(), "ln(units)", x, "sku", categorical="store", time=False)
    close(model.coefficients["estimate"][1:4], [-2.48041578, -0.02638703, 0.58115227], 0, 5e-9)


def test_moments_of_disjoint_rows_add_and_subtract():
    rows = np.random.default_rng(0).integers(-9, 9, size=(12, 3)).astype(float)

    def moments(z):
        count = np.array([len(z)], dtype=float)
        return Moments(count, count, z.sum(axis=0)[:, None], (z.T @ z)[..., None])

    whole, first, rest = moments(rows), moments(rows[:5]), moments(rows[5:])
    np.testing.assert_equal(vars(first + rest), vars(whole))
    np.testing.assert_equal(vars(whole - first), vars(rest))
    np.testing.assert_equal(vars(whole.moved(np.full((3, 1), 2.0))), vars(moments(rows + 2)))
