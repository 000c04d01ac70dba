"""Isolated rows: those of leverage 1, such as a category's only row, which are fitted whatever their outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.records import nulls, spread_over
from r2pipe.passes.scanner import Leverages, Scanner


@dataclass(frozen=True)
class IsolatedQuery(Leverages):
    template = "fit/isolated_rows"


def isolated_rows(scanner: Scanner, fitted: Fitted, n_isolated: Floats) -> pl.Series:
    """The unit leverage of each, as a list for each group."""
    if not (groups := np.flatnonzero(n_isolated > 0)).size:
        return nulls(fitted.size, pl.List(pl.Float64))
    some = fitted.take(groups)
    found = scanner.take(groups).per_group(IsolatedQuery(some.scale, some.base_leverage), some.solution)
    return spread_over(found, groups, fitted.size)["unit_leverages"].list.sort()
