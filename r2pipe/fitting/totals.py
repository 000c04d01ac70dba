"""The first pass: which groups there are, and their counts, moments and ranges."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.design import Design
from r2pipe.errors import DataError
from r2pipe.fitting import limits, products
from r2pipe.fitting.arrays import Floats, from_lists
from r2pipe.fitting.scan import Pairs, Scanner, all_pairs, floats, read_moments
from r2pipe.fitting.solve import Extent, Moments
from r2pipe.fitting.survey import survey

# Room for a group that may not exist is worth it up to one for this many rows, and 64 MB a thread.
ROWS_PER_SLOT = 32
MAX_SLOT_VALUES = 4_000_000


@dataclass
class Totals:
    """What the first pass knows of each group, in the order of `keys`."""

    keys: pl.DataFrame
    n_dropped: Floats
    n_timed: Floats
    shift: Floats  # (k)
    moments: Moments
    low: Floats  # (measured terms, groups)
    high: Floats
    min_weight: Floats
    log_weight: Floats

    def extent(self, design: Design) -> Extent:
        precision = np.array([[term.precision] for term in design.variables])
        return Extent(self.low[: len(precision)], self.high[: len(precision)], precision)


def first_pass(scanner: Scanner) -> Totals:
    progress.announce("Summing each group")
    design, seen = scanner.design, survey(scanner)
    pairs = nonzero_pairs(design)
    if seen.scattered:
        aggregates = len(pairs) + 3 * len(design.measured)
        scanner.engine.expect_groups(min(seen.n_rows // ROWS_PER_SLOT, MAX_SLOT_VALUES // aggregates))
    elif products.pays(scanner, len(pairs)):
        pairs = []
    groups = scanner.engine.query(moments_query(scanner, seen.shift, pairs))
    limits.check_groups(design, groups.height)

    keys = [f"g{i}" for i in range(len(design.keys))]
    if any_dropped := groups["n"].sum() != seen.n_rows:
        dropped = _dropped(scanner)
        groups = (
            groups.join(dropped, on=keys, how="full", nulls_equal=True, coalesce=True)
            if keys
            else groups.hstack(dropped)
        )
    groups = groups.sort(keys, nulls_last=True) if keys else groups[: min(seen.n_rows, 1)]
    found = groups[keys] if keys else pl.DataFrame(height=groups.height)
    moments = read_moments(groups, len(seen.shift), pairs)
    if not pairs:
        moments.products = products.cross_products(scanner.among(found), seen.shift, moments.n)
    return Totals(
        keys=found,
        n_dropped=groups["n_dropped"].fill_null(0).to_numpy()
        if any_dropped
        else np.zeros(groups.height, np.int64),
        n_timed=floats(groups["n_timed"]) if design.time else np.zeros(groups.height),
        shift=seen.shift,
        moments=moments,
        low=from_lists(groups["low"], len(design.measured)),
        high=from_lists(groups["high"], len(design.measured)),
        min_weight=floats(groups["min_weight"]) if design.weight else np.ones(groups.height),
        log_weight=floats(groups["log_weight"]) if design.weight else np.zeros(groups.height),
    )


def moments_query(scanner: Scanner, shift: Floats, pairs: Pairs) -> str:
    return scanner.render("moments", shift=shift.tolist(), pairs=pairs)


def _dropped(scanner: Scanner) -> pl.DataFrame:
    dropped = scanner.run("dropped")
    if (weight := scanner.design.weight) and (negative := dropped.filter(pl.col("lightest") < 0)).height:
        raise DataError(
            f'The weight "{weight.name}" has a negative value ({negative["lightest"][0]}). '
            "Correct it, or leave those rows out with where."
        )
    return dropped


def nonzero_pairs(design: Design) -> Pairs:
    """No row has two levels of one category, so the products of their dummies need no summing."""
    category = [term.columns if term.form == "dummy" else i for i, term in enumerate(design.variables)]
    return [(i, j) for i, j in all_pairs(len(category)) if i == j or category[i] != category[j]]
