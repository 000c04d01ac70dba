"""The default standard errors, against leaving out each cell and fitting again."""

import numpy as np
import polars as pl
import pytest
from helpers import close, design_matrix, sales, statsmodels_fit
from scipy import stats

import r2pipe
from r2pipe.estimate import jackknife
from r2pipe.passes import scanner

X = ["price", "promo"]


def least_squares(rows, x, weight=None, intercept=True):
    root = np.sqrt(rows[weight].to_numpy()) if weight else np.ones(rows.height)
    design = design_matrix(rows, x, intercept) * root[:, None]
    return np.linalg.lstsq(design, rows["units"].to_numpy() * root)[0]


def shifts(rows, cell, x=X, **options):
    """How far the coefficients move without each cell."""
    whole = least_squares(rows, x, **options)
    others = (rows.filter(pl.col(cell).ne_missing(value)) for value in rows[cell].unique())
    return np.array([least_squares(rest, x, **options) - whole for rest in others])


def covariance(moves):
    return (len(moves) - 1) / len(moves) * moves.T @ moves


def with_blocks(rows, blocks):
    rank = pl.col("week").rank("dense") - 1
    return rows.with_columns(block=rank * blocks // (rank.max() + 1))


def panel(seed=0):
    """Two groups of 125 and 30 weeks, which make 11 and 5 blocks, with ties and gaps."""
    rng = np.random.default_rng(seed)
    rows = sales(2, 300, seed).with_columns(
        week=np.r_[np.arange(300) % 125, np.arange(300) % 30] ** 2, region=rng.choice(list("abcdefg"), 600)
    )
    return rows.with_columns(pl.col("region").replace("g", None)).sample(fraction=1, shuffle=True, seed=seed)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({"time": "week"}, {"weight": "w"}),
        ({"time": "week", "diagnostics": False}, {"intercept": False}),
        ({"cluster": "region", "time": "week", "holdout": 0}, {}),
        ({"cluster": "upper(region)", "diagnostics": False}, {"weight": "w"}),
    ],
)
def test_equals_refits(backend, arguments, options):
    rows = panel()
    model = backend.fit(rows, y="units", x=X, by="store", **arguments, **options)
    for store, blocks in enumerate([11, 5]):
        group = with_blocks(rows.filter(store=store), blocks)
        moves = shifts(group, "region" if "cluster" in arguments else "block", **options)
        matrix, estimate, df = covariance(moves), least_squares(group, X, **options), len(moves) - 1
        error, terms = np.sqrt(np.diag(matrix)), model.coefficients.filter(store=store)
        close(terms["std_error"], error, 1e-8)
        close(terms["p_value"], 2 * stats.t.sf(abs(estimate / error), df), 1e-8)
        close(terms["conf_high"], estimate + stats.t.ppf(0.975, df) * error, 1e-8)

        fit = model.summary.row(store, named=True)
        assert (fit["se_kind"], fit["se_df"]) == ("cluster" if "cluster" in arguments else "time_blocks", df)
        hotelling = estimate[-2:] @ np.linalg.solve(matrix[-2:, -2:], estimate[-2:]) * (df - 1) / (2 * df)
        close([fit["f_value"], fit["f_p_value"]], [hotelling, stats.f.sf(hotelling, 2, df - 1)], 1e-8)


def test_without_time_or_cluster_it_leaves_out_each_row(backend):
    rows = sales(1)
    model = backend.fit(rows, y="units", x=X, weight="w")
    close(model.coefficients["std_error"], np.sqrt((shifts(rows, "week", weight="w") ** 2).sum(axis=0)), 1e-8)
    assert model.summary.select("se_kind", "se_df").row(0) == ("hc3", 37)


def test_rows_without_a_time_are_one_more_block():
    rows = sales(1).with_columns(pl.col("week").replace([3, 17, 30], None))
    model = r2pipe.fit(rows, y="units", x=X, time="week")
    close(
        model.coefficients["std_error"], np.sqrt(np.diag(covariance(shifts(with_blocks(rows, 5), "block"))))
    )


def test_many_clusters_in_small_parts(monkeypatch):
    rows = sales(3, 1500).with_columns(pair=pl.col("week") // 2)
    expected = r2pipe.fit(rows, y="units", x=X, by="store", cluster="pair").coefficients
    monkeypatch.setattr(scanner, "BATCH_VALUES", 900)
    monkeypatch.setattr(jackknife, "PART_VALUES", 500)
    found = r2pipe.fit(rows, y="units", x=X, by="store", cluster="pair").coefficients
    close(found["std_error"], expected["std_error"])
    close(found["std_error"][:3], np.sqrt(np.diag(covariance(shifts(rows.filter(store=0), "pair")))), 1e-8)


@pytest.mark.parametrize("arguments", [{}, {"time": "week"}, {"cluster": "block"}, {"diagnostics": False}])
def test_a_coefficient_that_rests_on_one_cell_leaves_the_others_their_errors(arguments):
    rows = with_blocks(sales(1), 5).with_columns(strike=pl.col("week") == 11)
    x = ["price", "strike", "promo"]
    model = r2pipe.fit(rows, y="units", x=x, **arguments)
    by_row = not {"time", "cluster"} & set(arguments)
    moves = shifts(rows, "week" if by_row else "block", x)
    expected = np.sqrt(np.diag(moves.T @ moves if by_row else covariance(moves)))
    close(model.coefficients["std_error"], [*expected[:2], None, expected[3]], 1e-8)
    assert model.coefficients["estimate"].null_count() == 0
    assert model.summary["f_value"].item() is None


@pytest.mark.parametrize("arguments", [{"cluster": "week % 2"}, {"time": "week % 2"}])
def test_too_few_cells_give_no_errors(arguments):
    model = r2pipe.fit(sales(1), y="units", x=X, **arguments)
    assert model.coefficients.select("std_error", "p_value", "conf_low").null_count().row(0) == (3, 3, 3)
    close(model.coefficients["estimate"], statsmodels_fit(sales(1), "units", X).params)


def test_an_offset_or_an_aliased_term_changes_no_slope_error():
    rows = sales(1, 60).with_columns(pl.col("price").round(2) * 128 // 1)
    expected = r2pipe.fit(rows, y="units", x=X, time="week").coefficients["std_error"][1:]
    moved = rows.with_columns(pl.col("price", "week") + 1.7e9, twice=2 * pl.col("promo"))
    found = r2pipe.fit(moved, y="units", x=[*X, "twice"], time="week").coefficients["std_error"][1:]
    close(found, [*expected, None], 1e-8)
