"""Isolated rows: those of leverage 1, such as a category's only row, which are fitted whatever their outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, outer, sum_by
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import floats, from_lists, nulls, spread_over
from r2pipe.passes.scanner import Leverages, Scanner


@dataclass(frozen=True)
class IsolatedQuery(Leverages):
    template = "fit/isolated_rows"


@dataclass(frozen=True)
class Isolated:
    unit_leverages: pl.Series  # A sorted list for each group that has such rows.
    moments: Moments  # Of their unit-length coordinates.


def isolated_rows(scanner: Scanner, fitted: Fitted, suspected: Floats) -> Isolated:
    """Only groups with a `suspected` number above 0 are read."""
    if not (groups := np.flatnonzero(suspected > 0)).size:
        return Isolated(nulls(fitted.size, pl.List(pl.Float64)), Moments.zero(fitted.n_terms, fitted.size))
    some = fitted.take(groups)
    found = scanner.take(groups).run(IsolatedQuery(some.scale, some.base_leverage), some.solution)
    gid, w, v = groups[found["gid"].to_numpy()], floats(found["w"]), from_lists(found["v"], fitted.n_terms)
    moments = Moments(
        *(sum_by(gid, each, fitted.size) for each in (np.ones_like(w), w, w * v, w * outer(v, v)))
    )
    lists = found.with_columns(gid=gid).group_by("gid").agg(pl.col("unit_leverage").sort())
    return Isolated(spread_over(lists, lists["gid"].to_numpy(), fitted.size)["unit_leverage"], moments)
