"""What several test files share: paths, engines, and references that owe nothing to r2pipe."""

import os
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import r2pipe
from r2pipe.engines import connect
from r2pipe.engines.base import Name
from r2pipe.settings import Resources

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
GAPMINDER = ROOT / "examples" / "gapminder" / "data" / "gapminder.csv"


def need(what, found=True, module=None):
    """Skip a test whose program is missing. CI installs them all, so there it fails instead."""
    missing = f"The Python package {module}" if found and module and find_spec(module) is None else None
    if missing or not found:
        (pytest.fail if os.environ.get("R2PIPE_TEST_ALL") else pytest.skip)(
            f"{missing or what} is not installed"
        )


@dataclass
class Backend:
    dialect: str
    connection: object

    def create(self, name, frame):
        with connect(self.connection, Resources(), write=True) as engine:
            engine.execute_native(f"DROP TABLE IF EXISTS {engine.publisher.native_relation(Name(name))}")
            engine.execute_native(
                f"CREATE TABLE {engine.publisher.native_relation(Name(name))} AS SELECT * FROM {engine.upload(frame)}"
            )
        return name

    def execute(self, native):
        with connect(self.connection, Resources(), write=True) as engine:
            engine.execute_native(native)

    def query(self, native):
        with connect(self.connection, Resources()) as engine:
            return engine.fetch_native(native)

    def fit(self, frame, **arguments):
        return r2pipe.fit(self.create("fitted_rows", frame), connection=self.connection, **arguments)

    def predict(self, model, frame, mode="null"):
        table = self.create("new_rows", frame.with_columns(row_id=pl.int_range(pl.len())))
        scored = model.predict(table, mode, connection=self.connection)
        return (
            pl.DataFrame(scored.toArrow() if self.dialect == "spark" else scored)
            .sort("row_id")
            .drop("row_id")
        )


def close(actual, expected, tolerance=1e-9, floor=0.0):
    np.testing.assert_allclose(
        np.asarray(actual, dtype=float), np.asarray(expected, dtype=float), rtol=tolerance, atol=floor
    )


def assert_same_results(model, other, tolerance=1e-9, ignore=()):
    for table in ("summary", "coefficients", "ranges", "findings"):
        left, right = (getattr(each, table).drop("run_id", *ignore, strict=False) for each in (model, other))
        assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=1e-12, check_dtypes=False)


def sales(groups=3, rows=40, seed=0):
    """A tame table with a column for every argument of fit."""
    rng, n = np.random.default_rng(seed), groups * rows
    frame = pl.DataFrame(
        {
            "store": np.repeat(np.arange(groups), rows),
            "week": np.tile(np.arange(rows), groups),
            "price": rng.uniform(2, 9, n),
            "promo": rng.normal(size=n),
            "season": rng.choice(["spring", "summer", "winter"], n),
            "w": rng.uniform(0.5, 3, n),
        }
    )
    signal = 4 - 1.2 * pl.col("price").log() + 0.3 * pl.col("promo") + 0.2 * (pl.col("season") == "winter")
    return frame.with_columns(units=(signal + rng.normal(0, 0.2, n)).exp())


def exact_fit(rows, outcomes, weights=None, intercept=True):
    """Least squares in rational arithmetic. A column that earlier ones determine gets None."""
    x = [[Fraction(1)] * intercept + [Fraction(value) for value in row] for row in rows]
    y = [Fraction(value) for value in outcomes]
    w = [Fraction(value) for value in weights or [1] * len(y)]
    p = len(x[0])
    z = [[*row, value] for row, value in zip(x, y, strict=True)]
    a = [
        [sum(wi * zi[i] * zi[j] for wi, zi in zip(w, z, strict=True)) for j in range(p + 1)]
        for i in range(p + 1)
    ]
    ss_tot = a[p][p] - (a[0][p] ** 2 / a[0][0] if intercept else 0)
    swept = []
    for k in range(p):  # The sweep operator leaves -(X'X)⁻¹, the estimates and SS_res.
        if (pivot := a[k][k]) == 0:
            continue
        swept.append(k)
        line = a[k]
        a = [[a[i][j] - line[i] * line[j] / pivot for j in range(p + 1)] for i in range(p + 1)]
        for i in range(p + 1):
            a[i][k] = a[k][i] = line[i] / pivot
        a[k][k] = -1 / pivot
    variance = a[p][p] / (len(y) - len(swept))
    return {
        "estimate": [float(a[k][p]) if k in swept else None for k in range(p)],
        "std_error": [float(-a[k][k] * variance) ** 0.5 if k in swept else None for k in range(p)],
        "r2": float(1 - a[p][p] / ss_tot),
        "ss_res": float(a[p][p]),
    }


def statsmodels_fit(frame, y, x, weight=None, intercept=True, **options):
    import statsmodels.api as sm

    design = design_matrix(frame, x, intercept)
    if weight is None:
        return sm.OLS(frame[y].to_numpy(), design).fit(use_t=True, **options)
    return sm.WLS(frame[y].to_numpy(), design, weights=frame[weight].to_numpy()).fit(use_t=True, **options)


def design_matrix(frame, x, intercept=True):
    return np.column_stack(
        [np.ones(frame.height)] * intercept + [frame[name].cast(float).to_numpy() for name in x]
    )


def reference_data(name):
    """A data set that is not kept in the repository; see data/README.md."""
    path = Path(os.environ.get("R2PIPE_DATA_DIR", DATA), name)
    if not path.exists():
        pytest.skip(f"R2PIPE_DATA_DIR does not name a folder that has {name}")
    return path


def orange_juice():
    return reference_data("orange-juice.parquet")
