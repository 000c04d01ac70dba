"""How often the findings fire on simulated groups: python benchmarks/calibration.py"""

from itertools import product

import numpy as np
import polars as pl

import r2pipe

GROUPS = 1000


def fit(y, *terms, time=False):
    """Fit arrays shaped (groups, rows)."""
    groups, rows = y.shape
    columns = {f"x{j}": term.ravel() for j, term in enumerate(terms)}
    table = pl.DataFrame(
        {"g": np.repeat(range(groups), rows), "t": np.tile(range(rows), groups), "y": y.ravel(), **columns}
    )
    return r2pipe.fit(table, y="y", x=list(columns), by="g", time="t" if time else None)


def sound(rows, terms, r2, time):
    """The share of sound groups with any warning."""
    rng = np.random.default_rng([rows, terms, round(10 * r2), time])
    x = rng.normal(size=(terms, GROUPS, rows))
    y = 5 + x.sum(axis=0) * np.sqrt(r2 / terms) + rng.normal(size=(GROUPS, rows)) * np.sqrt(1 - r2)
    return (fit(y, *x, time=time).summary["n_warnings"] > 0).mean()


SOUND = list(product([30, 100, 500], [1, 3], [0.1, 0.3, 0.5, 0.8, 1], [False, True]))


def noise(rng, rows=100, groups=GROUPS):
    return rng.normal(size=(groups, rows))


TREND = np.linspace(0, 10, 100)


def one_trend(rng):
    return fit(TREND + noise(rng), TREND + noise(rng), time=True)


def random_walks(rng):
    y, x = (noise(rng, groups=5 * GROUPS).cumsum(axis=1) for _ in range(2))
    convincing = np.flatnonzero(fit(y, x).summary["r2"] > 0.3)[:GROUPS]
    return fit(y[convincing], x[convincing], time=True)


def noise_terms(rng):
    return fit(*(noise(rng, 25) for _ in range(13)))


def parabola(rng):
    x = rng.uniform(0, 4, (GROUPS, 100))
    return fit(x**2 + noise(rng), x)


def fan(rng):
    x = rng.uniform(0, 4, (GROUPS, 100))
    return fit(2 * x + x * noise(rng), x)


def late_change(rng):
    x = noise(rng)
    return fit(np.where(np.arange(100) < 80, 2, -1) * x + noise(rng), x, time=True)


def true_effect_of_a_trend(rng):
    x = TREND + noise(rng)
    return fit(x + noise(rng), x, time=True)


PLANTED = {
    one_trend: "shared_trend",
    random_walks: "shared_trend",
    noise_terms: "overfit",
    parabola: "wrong_shape",
    fan: "uneven_spread",
    late_change: "poor_holdout",
}


def rate(scenario, code):
    """The share of a scenario's groups that get this code."""
    model = scenario(np.random.default_rng(0))
    assert model.n_fitted == GROUPS
    return model.findings.filter(code=code).height / GROUPS


if __name__ == "__main__":
    rates = {case: sound(*case) for case in SOUND}
    for rows in (30, 100, 500):
        shares = [share for case, share in rates.items() if case[0] == rows]
        print(f"sound, {rows} rows: any warning in {np.mean(shares):.1%}, at worst {max(shares):.1%}")
    for scenario, code in (PLANTED | {true_effect_of_a_trend: "shared_trend"}).items():
        print(f"{scenario.__name__}: {code} in {rate(scenario, code):.1%}")
