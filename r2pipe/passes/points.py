"""A sample of fitted groups' rows, read again from the source, with their residuals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Mask
from r2pipe.passes.records import floats, from_lists, read_basis
from r2pipe.passes.scanner import Leverages, Scanner
from r2pipe.results import Results

MOST_INFLUENTIAL = 10
# A row is marked if its Cook's distance is at least this share of its group's largest.
NOTABLE_SHARE = 0.5
# Rows are unchanged if they are as many, and their squared residuals add up to the same within this share.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Points(Leverages):
    template = "fit/points"
    most_points: Floats
    share: Floats
    notable: Floats
    axis: int
    most_influential: int = MOST_INFLUENTIAL


def sample(
    scanner: Scanner, results: Results, positions: Sequence[int], most: Floats, axis: int
) -> tuple[pl.DataFrame, Mask]:
    """Up to `most` rows of each group, and whether its rows are still those that were fitted.

    The sample has `gid`, the place in `positions`, and as `x` the ranged term at `axis`.
    """
    table, summary = results.scoring[positions], results.positional("summary")[positions]
    k, n, df_resid = len(results.design.variables), floats(summary["n_obs"]), floats(summary["df_resid"])
    scanner, basis = scanner.for_groups(table), read_basis(table, k)
    if results.design.absorb:
        scanner = scanner.with_levels(results.level_scoring)

    moments, ss_res = scanner.moments(np.arange(len(positions)), basis), floats(summary["ss_res"])
    allowed = TOLERANCE * ss_res + TOLERANCE**2 * floats(summary["ss_tot"])
    unchanged = (moments.n == n) & ~(np.abs(moments.products[-1, -1] - ss_res) > allowed)

    query = Points(
        scale=from_lists(table["scale"], k),
        base_leverage=floats(table["base_leverage"]),
        most_points=most,
        # Enough to spare that a group next to never falls short of its sample.
        share=(most + 5 * np.sqrt(most) + 10) / n,
        notable=NOTABLE_SHARE * floats(summary["max_cooks_d"]) * (n - df_resid) / np.maximum(df_resid, 1),
        axis=axis,
    )
    found = scanner.run(query, basis)
    return found.filter(unchanged[found["gid"].to_numpy()]), unchanged
