"""Isolated rows: those of leverage 1, such as a category's only row, which are fitted whatever their outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import nulls, read_moments, spread_over
from r2pipe.passes.scanner import Leverages, Scanner


@dataclass(frozen=True)
class IsolatedQuery(Leverages):
    template = "fit/isolated_rows"


@dataclass(frozen=True)
class Isolated:
    unit_leverages: pl.Series  # A sorted list for each group that has such rows.
    moments: Moments  # Of their unit-length coordinates.


def isolated_rows(scanner: Scanner, fitted: Fitted, n_isolated: Floats) -> Isolated:
    none = Moments.zero(fitted.n_terms, fitted.size)
    if not (groups := np.flatnonzero(n_isolated > 0)).size:
        return Isolated(nulls(fitted.size, pl.List(pl.Float64)), none)
    some = fitted.take(groups)
    found = scanner.take(groups).per_group(IsolatedQuery(some.scale, some.base_leverage), some.solution)
    leverages = spread_over(found, groups, fitted.size)["unit_leverages"].list.sort()
    return Isolated(leverages, none.updated(groups, read_moments(found, fitted.n_terms)))
