"""The first pass's sums and ranges by NumPy, a batch of rows at a time.

SQL needs an aggregate for each pair of variables, where BLAS takes all pairs of a group in one call.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Index
from r2pipe.passes.records import Pairs, floats, to_lists
from r2pipe.passes.scanner import Query, Scanner, require_same_rows

# A column costs NumPy, on its one thread, what this many aggregates cost on one of DuckDB's.
AGGREGATES_PER_COLUMN = 4.5
# At most 32 MB, however wide the model is.
BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class UsableRows(Query):
    template = "fit/usable_rows"


def is_faster(scanner: Scanner, pairs: Pairs) -> bool:
    """Whether this beats SQL. Never on a server, whose rows would have to cross a network."""
    # With this many threads, the two would take equally long.
    threads = len(pairs) / (AGGREGATES_PER_COLUMN * len(scanner.design.variables))
    engine = scanner.engine
    return (
        engine.dialect.in_process
        and threads > 1
        and threads > engine.value("SELECT current_setting('threads')")
    )


def with_sums(scanner: Scanner, groups: pl.DataFrame, shift: Floats, pairs: Pairs) -> pl.DataFrame:
    """Adds the rest of what sql/fit/moments.sql gives to the groups and counts that the engine found."""
    design, k = scanner.design, len(shift)
    query = scanner.for_groups(groups).render(UsableRows()) if groups.height else None
    n, products = np.zeros(groups.height), np.zeros((groups.height, 1 + k, 1 + k))
    low, high = np.full((2, len(design.measured), groups.height), np.nan)

    for batch in scanner.engine.batches(query, BATCH_VALUES // len(low)) if query else ():
        present, starts, sizes, values = _by_group(batch, groups.height)
        n[present] += sizes
        low[:, present] = np.fmin(low[:, present], np.fmin.reduceat(values[1:], starts, axis=1))
        high[:, present] = np.fmax(high[:, present], np.fmax.reduceat(values[1:], starts, axis=1))

        # With a row of ones in front, the products include the plain sums.
        deviations = values[: 1 + k]
        deviations[1:] -= shift[:, None]
        if design.weight:
            deviations[0] **= 0.5
            deviations[1:] *= deviations[0]
        for group, start, size in zip(present.tolist(), starts.tolist(), sizes.tolist(), strict=True):
            own = deviations[:, start : start + size]
            products[group] += own @ own.T

    require_same_rows(n, floats(groups["n"]))
    rows, columns = 1 + np.array(pairs).T
    sums = np.hstack([products[:, 0, 1:], products[:, rows, columns]])
    return groups.with_columns(
        weight=products[:, 0, 0], sums=to_lists(sums.T), low=to_lists(low), high=to_lists(high)
    )


def _by_group(batch: pl.DataFrame, n_groups: int) -> tuple[Index, Index, Index, Floats]:
    """The batch's groups, where each starts, its size, and (1 + measured, rows): the weight, then each z."""
    # NumPy sorts the narrowest integers in linear time.
    gid = batch.drop_in_place("gid").to_numpy().astype(np.min_scalar_type(n_groups))
    place = np.empty(gid.size, dtype=np.intp)
    place[np.argsort(gid, kind="stable")] = np.arange(gid.size)
    values = np.empty((batch.width, batch.height))
    for target, column in zip(values, batch, strict=True):
        target[place] = column.to_numpy()

    counts = np.bincount(gid)
    sizes = counts[present := np.flatnonzero(counts)]
    return present, sizes.cumsum() - sizes, sizes, values
