"""How well pooling recovers simulated slopes: python benchmarks/pooling.py"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from timing import header, row

import r2pipe

GROUPS = 300


@dataclass(frozen=True)
class Case:
    spread: float = 0.3
    rho: float = 0.0  # Of x and of the error, from one row to the next.
    uneven: float = 0.0  # The standard deviation of ln σ between groups.
    shared: float = 0.0  # The share of x's and the error's variance that all groups have in common.
    terms: int = 1


CASES = {
    "slopes differ a little": Case(),
    "all slopes equal": Case(spread=0),
    "slopes far apart": Case(spread=5),
    "three terms": Case(terms=3),
    "noise differs between groups": Case(uneven=0.7),
    "autocorrelated errors": Case(rho=0.7),
    "autocorrelated, slopes equal": Case(rho=0.7, spread=0),
    "shocks shared by all groups": Case(shared=0.5, spread=0.1),
}


def simulate(case, pools, seed=0):
    """The rows, and for each group its true first slope and that of an oracle who knows both variances."""
    rng, size = np.random.default_rng(seed), (pools, GROUPS)
    own, common = (
        rng.normal(size=(60, case.terms + 1, *size)),
        rng.normal(size=(60, case.terms + 1, pools, 1)),
    )
    series = np.sqrt(1 - case.shared) * own + np.sqrt(case.shared) * common
    for t in range(1, 60):
        series[t] = case.rho * series[t - 1] + np.sqrt(1 - case.rho**2) * series[t]
    slopes, sigma = (
        1 + case.spread * rng.normal(size=(case.terms, *size)),
        np.exp(case.uneven * rng.normal(size=size)),
    )
    x = series[:, 1:]
    y = 3 * rng.normal(size=size) + (slopes * x).sum(axis=1) + sigma * series[:, 0]
    t, pool, group = np.indices(y.shape)
    present = t < (60 if case.shared else rng.integers(3, 61, size))

    centered = (x - (x * present[:, None]).sum(axis=0) / present.sum(axis=0)) * present[:, None]
    information = np.einsum("tipg,tjpg->pgij", centered, centered) / sigma[..., None, None] ** 2
    score = np.einsum("tipg,tpg->pgi", centered, y)[..., None] / sigma[..., None, None] ** 2
    shrink = np.linalg.inv(np.eye(case.terms) + case.spread**2 * information)
    mean = np.linalg.solve((shrink @ information).sum(axis=1), (shrink @ score).sum(axis=1))[:, None]
    oracle = (shrink @ (mean + case.spread**2 * score))[..., 0, 0]
    columns = {"pool": pool, "group": group, "t": t, "y": y, **{f"x{j}": x[:, j] for j in range(case.terms)}}
    return (
        pl.DataFrame({name: values[present] for name, values in columns.items()}),
        slopes[0].ravel(),
        oracle.ravel(),
    )


def measure(case, pools):
    """The slopes' error over the oracle's and over the own fits', and the coverage of slopes and of pool means."""
    rows, truth, oracle = simulate(case, pools)
    x, time = [f"x{j}" for j in range(case.terms)], "t" if case.rho or case.shared else None
    model = r2pipe.fit(rows, "y", x, ["pool", "group"], pool="pool", time=time, diagnostics=False)
    found, means = model.coefficients.filter(term="x0"), model.pools.filter(term="x0")
    error, own = (np.sqrt(((found[name] - truth) ** 2).mean()) for name in ("estimate", "own_estimate"))
    return (
        error / np.sqrt(((oracle - truth) ** 2).mean()),
        error / own,
        ((found["conf_low"] <= pl.Series(truth)) & (found["conf_high"] >= pl.Series(truth))).mean(),
        ((means["conf_low"] <= 1) & (means["conf_high"] >= 1)).mean(),
    )


if __name__ == "__main__":
    header(
        "pools of 300 groups",
        "error over the oracle's",
        "over the own fits'",
        "coverage",
        "of the pool's mean",
    )
    for name, case in CASES.items():
        row(name, *measure(case, pools=100))
