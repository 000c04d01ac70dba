"""The first pass: which groups there are, and their counts, moments and ranges."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.errors import DataError
from r2pipe.fitting import limits, wide
from r2pipe.fitting.arrays import Floats, from_lists
from r2pipe.fitting.scan import Pairs, Scanner, all_pairs, floats, read_moments
from r2pipe.fitting.solve import Extent, Moments
from r2pipe.fitting.survey import Survey, survey
from r2pipe.terms.design import Design

# Room for a group that may not exist is worth it up to one for this many rows, and 128 MB in all.
ROWS_PER_SLOT = 16
MAX_SLOT_VALUES = 8_000_000


@dataclass
class Totals:
    """What the first pass knows of each group, in the order of `keys`."""

    scanner: Scanner  # It reads the rows that were summed, and knows these groups.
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
    """Sums on trust, and again without if a NaN or an infinity turns up."""
    progress.announce("Summing each group")
    for attempt in (replace(scanner, trusting=True), scanner):
        if (seen := survey(attempt)).finite:
            groups = _summed(attempt, seen)
            if groups["sums"].explode().is_finite().all():
                break
    limits.check_groups(scanner.design, groups.height)
    return _totals(attempt, seen, _with_dropped(attempt, groups, seen.n_rows))


def moments_query(scanner: Scanner, shift: Floats) -> str:
    return scanner.render("moments", shift=shift.tolist(), pairs=_nonzero_pairs(scanner.design))


def _nonzero_pairs(design: Design) -> Pairs:
    """No row has two levels of one category, so the products of their dummies need no summing."""
    category = [term.columns if term.form == "dummy" else i for i, term in enumerate(design.variables)]
    return [(i, j) for i, j in all_pairs(len(category)) if i == j or category[i] != category[j]]


def _summed(scanner: Scanner, seen: Survey) -> pl.DataFrame:
    pairs = _nonzero_pairs(scanner.design)
    if seen.scattered:
        aggregates = len(pairs) + 3 * len(scanner.design.measured)
        scanner.engine.expect_groups(min(seen.n_rows // ROWS_PER_SLOT, MAX_SLOT_VALUES // aggregates))
    elif wide.pays(scanner, pairs):
        return wide.moments(scanner, seen.shift, pairs)
    return scanner.engine.query(moments_query(scanner, seen.shift))


def _with_dropped(scanner: Scanner, groups: pl.DataFrame, n_rows: int) -> pl.DataFrame:
    """The groups with n_dropped, and with those that have no usable row."""
    if groups["n"].sum() == n_rows:
        # Without keys, even an empty table gives a row.
        return groups.head(n_rows).with_columns(n_dropped=pl.lit(0, pl.Int64))
    dropped = scanner.run("dropped")
    if (weight := scanner.design.weight) and (negative := dropped.filter(pl.col("lightest") < 0)).height:
        raise DataError(
            f'The weight "{weight.name}" has a negative value ({negative["lightest"][0]}). '
            "Correct it, or leave those rows out with where."
        )
    if keys := _key_columns(scanner.design):
        joined = groups.join(dropped, on=keys, how="full", nulls_equal=True, coalesce=True)
        return joined.with_columns(pl.col("n_dropped").fill_null(0))
    return groups.hstack(dropped)


def _totals(scanner: Scanner, seen: Survey, groups: pl.DataFrame) -> Totals:
    design, names = scanner.design, _key_columns(scanner.design)
    keys = pl.DataFrame(height=groups.height)
    if names:
        keys = groups.select(names)
        order = keys.select(pl.arg_sort_by(names, nulls_last=True)).to_series()
        keys, groups = keys[order], groups[order]
        scanner = scanner.among(groups[names])
    return Totals(
        scanner=scanner,
        keys=keys,
        n_dropped=groups["n_dropped"].to_numpy(),
        n_timed=floats(groups["n_timed"]) if design.time else np.zeros(groups.height),
        shift=seen.shift,
        moments=read_moments(groups, len(seen.shift), _nonzero_pairs(design)),
        low=from_lists(groups["low"], len(design.measured)),
        high=from_lists(groups["high"], len(design.measured)),
        min_weight=floats(groups["min_weight"]) if design.weight else np.ones(groups.height),
        log_weight=floats(groups["log_weight"]) if design.weight else np.zeros(groups.height),
    )


def _key_columns(design: Design) -> list[str]:
    return [f"g{i}" for i in range(len(design.keys))]
