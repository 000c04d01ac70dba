"""Finds stray values: a term's few values that lie far beyond all its others, as mistyped ones do."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, Mask, PerGroup, diagonal
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import read
from r2pipe.passes.scanner import Query, Scanner
from r2pipe.passes.totals import Totals

# Values are stray if the gap before them is this many times as wide as the range of the others, and they
# are one row or at most this share of the rows. In fewer rows than this, such a gap comes by chance.
GAP = 3
STRAY_SHARE = 0.01
FEWEST_ROWS = 8
# Such a value is at least this many of the others' standard deviations from their mean.
SUSPECT_DEVIATIONS = 9
# A stray row of great weight hides from that test, but brings the variance near the most that the range allows.
SUSPECT_VARIANCE_SHARE = 0.75


@dataclass(frozen=True)
class GapsQuery(Query):
    template = "fit/guard_gaps"
    lower_fence: Floats
    upper_fence: Floats


@dataclass(frozen=True)
class Gaps(PerGroup):
    """The columns of sql/fit/guard_gaps.sql, each shaped (numeric terms, groups)."""

    n_below: Floats
    nearest_below: Floats
    low: Floats
    high: Floats
    nearest_above: Floats
    n_above: Floats


@dataclass(frozen=True)
class Strays(PerGroup):
    """Each is shaped (numeric terms, groups). A side without stray values has an infinite bound."""

    below: Floats  # Values up to this are stray.
    above: Floats  # So are values from this on.
    low: Floats  # The range of the other values.
    high: Floats


@dataclass(frozen=True)
class Spread(PerGroup):
    """The numeric terms and dummies as the first pass saw them, each shaped (terms, groups)."""

    mean: Floats
    variance: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, moments: Moments, totals: Totals) -> "Spread":
        terms = slice(len(moments.sums) - 1)
        variance = diagonal(moments.products) / moments.weight - moments.mean**2
        return cls(
            (totals.shift + moments.mean)[terms], variance[terms], totals.low[terms], totals.high[terms]
        )

    @property
    def extreme_square(self) -> Floats:
        """The squared distance from the mean to the farther end of the range."""
        square: Floats = np.maximum(self.high - self.mean, self.mean - self.low) ** 2
        return square


def find_strays(scanner: Scanner, fitted: Fitted, spread: Spread) -> tuple[Index, Strays]:
    """The groups that have stray values, and their bounds. Only groups whose sums hint at one are read."""
    numeric, n = slice(len(fitted.design.numeric)), fitted.solution.n
    groups = np.flatnonzero(_suspect(spread, n)[numeric].any(axis=0))
    spread = spread.take(groups)
    mean, low, high = spread.mean[numeric], spread.low[numeric], spread.high[numeric]
    if not groups.size:
        return groups, Strays(low, high, low, high)

    # A gap that wide lies across the point this far from the mean to the end of the range.
    query = GapsQuery(mean - (mean - low) / (GAP + 1), mean + (high - mean) / (GAP + 1))
    gaps = read(Gaps, scanner.take(groups).per_group(query, fitted.solution.take(groups)))
    few = np.maximum(1, STRAY_SHARE * n[groups])
    below, above = gaps.n_below <= few, gaps.n_above <= few
    for _ in range(2):  # A side that turns out to have no strays widens the range that the other is held to.
        width = np.where(above, gaps.high, high) - np.where(below, gaps.low, low)
        below &= (width > 0) & (gaps.low - gaps.nearest_below >= GAP * width)
        above &= (width > 0) & (gaps.nearest_above - gaps.high >= GAP * width)
    found = np.flatnonzero((below | above).any(axis=0))
    strays = Strays(
        np.where(below, gaps.nearest_below, -np.inf),
        np.where(above, gaps.nearest_above, np.inf),
        np.where(below, gaps.low, low),
        np.where(above, gaps.high, high),
    )
    return groups[found], strays.take(found)


def _suspect(spread: Spread, n: Floats) -> Mask:
    others_variance = spread.variance * n / (n - 1) - spread.extreme_square * n / (n - 1) ** 2
    far = spread.extreme_square * (n / (n - 1)) ** 2 > SUSPECT_DEVIATIONS**2 * others_variance
    share = spread.variance / ((spread.high - spread.mean) * (spread.mean - spread.low))
    # The share is 1 for a term with two values, such as a rare flag.
    varied = (spread.high > spread.low) & (np.abs(share - 1) > 1e-9)
    suspect: Mask = (n >= FEWEST_ROWS) & varied & (far | (share > SUSPECT_VARIANCE_SHARE))
    return suspect
