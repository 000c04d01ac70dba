"""The first pass: which groups there are, and their counts, moments and ranges."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.errors import DataError
from r2pipe.estimate.arrays import Floats, Mask, PerGroup
from r2pipe.estimate.moments import Extent, Moments
from r2pipe.keys import key_aliases
from r2pipe.passes import limits
from r2pipe.passes.records import Pairs, all_pairs, floats, from_lists, read_moments, to_lists
from r2pipe.passes.scanner import Query, Scanner, measured_columns
from r2pipe.passes.wide.sums import first_sums
from r2pipe.terms.design import Design

SAMPLE_ROWS = 8192
# This pass needs no basis, so SQL stays ahead of NumPy until it has this many products to sum.
MANY_PAIRS = 150


@dataclass(frozen=True)
class Sample(Query):
    template = "fit/sample"
    rows: int


@dataclass(frozen=True)
class CountGroups(Query):
    template = "fit/count_groups"


@dataclass(frozen=True)
class Sums(Query):
    template = "fit/moments"
    shift: list[float]
    pairs: Pairs


@dataclass(frozen=True)
class ListGroups(Query):
    template = "fit/groups"


@dataclass(frozen=True)
class Dropped(Query):
    template = "fit/dropped"


@dataclass(frozen=True)
class Totals(PerGroup):
    """What the first pass knows of each group besides its moments."""

    n_dropped: Floats  # (groups)
    n_timed: Floats  # (groups): the usable rows that have a time
    min_weight: Floats  # (groups)
    log_weight: Floats  # (groups)
    shift: Floats  # (k, groups): what the moments were taken around
    low: Floats  # (measured terms, groups)
    high: Floats  # (measured terms, groups)

    def extent(self, design: Design) -> Extent:
        return extent_of(design, self.low, self.high)

    def has_reference(self, design: Design) -> Mask:
        return self.high[len(design.ranged) :] > 0


def extent_of(design: Design, low: Floats, high: Floats) -> Extent:
    precision = np.array([[term.precision] for term in design.variables])
    k = len(precision)
    return Extent(low[:k], high[:k], np.broadcast_to(precision, low[:k].shape))


def first_pass(scanner: Scanner, n_rows: int) -> tuple[Scanner, Moments, Totals]:
    """The scanner that it returns knows the groups, in the order of their keys."""
    progress.announce("Summing each group")
    design, pairs = scanner.design, _nonzero_pairs(scanner.design)
    shift = _sample(scanner, n_rows)
    scanner = replace(scanner, n_rows=n_rows)
    if scanner.is_wide and len(pairs) >= MANY_PAIRS:
        groups = _summed_by_numpy(scanner, shift, pairs)
    else:
        groups = scanner.run(Sums(shift.tolist(), pairs))
        limits.check_groups(design, groups.height)

    keys = key_aliases(len(design.keys))
    groups = _with_dropped(scanner, groups, keys, n_rows)
    groups = groups.sort(keys, nulls_last=True) if keys else groups
    totals = Totals(
        n_dropped=floats(groups["n_dropped"]),
        n_timed=floats(groups["n_timed"]) if design.time else np.zeros(groups.height),
        min_weight=floats(groups["min_weight"]) if design.weight else np.ones(groups.height),
        log_weight=floats(groups["log_weight"]) if design.weight else np.zeros(groups.height),
        shift=np.repeat(shift[:, None], groups.height, axis=1),
        low=from_lists(groups["low"], len(design.measured)),
        high=from_lists(groups["high"], len(design.measured)),
    )
    return scanner.for_groups(groups), read_moments(groups, len(shift), pairs), totals


def _summed_by_numpy(scanner: Scanner, shift: Floats, pairs: Pairs) -> pl.DataFrame:
    """What sql/fit/moments.sql gives. The engine still finds the groups."""
    groups = scanner.run(ListGroups())
    limits.check_groups(scanner.design, groups.height)
    if not groups.height:
        return scanner.run(Sums(shift.tolist(), pairs))
    with scanner.for_groups(groups).usable_rows() as rows:
        moments, low, high = first_sums(rows, list(measured_columns(scanner.design)), shift, groups.height)
    sums = np.vstack([moments.sums, moments.products[tuple(zip(*pairs, strict=True))]])
    return groups.with_columns(
        n=moments.n.astype(np.int64),
        weight=moments.weight,
        sums=to_lists(sums),
        low=to_lists(low),
        high=to_lists(high),
    ).filter((moments.n > 0) | (not scanner.design.keys))


def _sample(scanner: Scanner, n_rows: int) -> Floats:
    """What to sum around, from the first rows."""
    design = scanner.design
    *medians, n_groups, n_sampled = scanner.run(Sample(SAMPLE_ROWS)).row(0)
    # The groups are counted only if they would not fit in memory, were they to go on appearing at this rate.
    if design.keys and not limits.fits(design, n_groups * n_rows // max(n_sampled, 1)):
        limits.check_groups(design, scanner.run(CountGroups()).item())
    shift: Floats = np.nan_to_num(np.array(medians, dtype=np.float64), posinf=0, neginf=0)
    return shift * design.spec.intercept


def _nonzero_pairs(design: Design) -> Pairs:
    """No row has two levels of one category, so the products of their dummies need no summing."""
    category = {dummy.name: each.name for each in design.categories for dummy in each.dummies}
    owner = [category[term.name] if term.form == "dummy" else i for i, term in enumerate(design.variables)]
    return [(i, j) for i, j in all_pairs(len(owner)) if i == j or owner[i] != owner[j]]


def _with_dropped(scanner: Scanner, groups: pl.DataFrame, keys: list[str], n_rows: int) -> pl.DataFrame:
    """The groups with n_dropped, and with those that have no usable row."""
    if groups["n"].sum() == n_rows:
        return groups.with_columns(n_dropped=0)
    dropped = scanner.run(Dropped())
    if (weight := scanner.design.weight) and (negative := dropped.filter(pl.col("lightest") < 0)).height:
        raise DataError(
            f'The weight "{weight.name}" has a negative value ({negative["lightest"][0]}). '
            "Correct it, or leave those rows out with where."
        )
    if keys:
        joined = groups.join(dropped, on=keys, how="full", nulls_equal=True, coalesce=True)
        return joined.with_columns(pl.col("n_dropped").fill_null(0))
    return groups.hstack(dropped)
