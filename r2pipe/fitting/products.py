"""Sums a wide model's cross products by matrix multiplication, a batch of rows at a time.

SQL needs an aggregate for each pair of variables, where BLAS takes all pairs of a group in one call.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.fitting.arrays import Floats
from r2pipe.fitting.scan import Scanner, require_same_rows

# A column costs NumPy, on its one thread, what this many aggregates cost each of DuckDB's threads.
AGGREGATES_PER_COLUMN = 5
# 32 MB, however wide the model is.
BATCH_VALUES = 4_000_000


def pays(scanner: Scanner, n_pairs: int) -> bool:
    """Whether this beats SQL. Never on a server, whose rows would have to cross a network."""
    engine = scanner.engine
    # With this many threads, the two would take equally long.
    threads = n_pairs / (AGGREGATES_PER_COLUMN * len(scanner.design.variables))
    return isinstance(engine, DuckDBEngine) and threads > 1 and threads > engine.threads


def cross_products(scanner: Scanner, shift: Floats, n: Floats) -> Floats:
    """(k, k, groups): the weighted products around `shift`, of groups that have `n` rows."""
    k = len(shift)
    products, counted = np.zeros((n.size, k, k)), np.zeros(n.size)
    query = scanner.render("deviations", shift=shift.tolist(), **scanner.group_table(n.size))
    for batch in scanner.engine.batches(query, BATCH_VALUES // k):
        for group, values in _by_group(batch, n.size):
            products[group] += values @ values.T
            counted[group] += values.shape[1]
    require_same_rows(counted, n)
    return np.ascontiguousarray(products.transpose(1, 2, 0))


def _by_group(batch: pl.DataFrame, n_groups: int) -> Iterator[tuple[int, Floats]]:
    """Each group that the batch has, with its values as (k, rows)."""
    # NumPy sorts the narrowest integers in linear time.
    gid = batch.drop_in_place("gid").to_numpy().astype(np.min_scalar_type(n_groups))
    place = np.empty(gid.size, dtype=np.intp)
    place[np.argsort(gid, kind="stable")] = np.arange(gid.size)
    grouped = np.empty((batch.width, batch.height))
    for target, column in zip(grouped, batch, strict=True):
        target[place] = column.to_numpy()

    sizes = np.bincount(gid)
    present, start = np.flatnonzero(sizes), 0
    for group, end in zip(present.tolist(), sizes[present].cumsum().tolist(), strict=True):
        yield group, grouped[:, start:end]
        start = end
