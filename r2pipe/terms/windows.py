"""Where the windows lie in time, and the periods that they are made of. All groups share them."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from r2pipe.errors import UsageError
from r2pipe.templates import double
from r2pipe.terms.design import Term
from r2pipe.terms.spans import Span

# Each window's jackknife leaves out this many blocks in turn.
BLOCKS = 6
MAX_WINDOWS = 5000
MEAN_MONTH_DAYS = 30.436875


@dataclass(frozen=True)
class Schedule:
    """Period p holds the times above cuts[p] up to cuts[p + 1]. The windows run from early to late."""

    ends: NDArray[np.float64]  # (windows)
    cuts: NDArray[np.float64]  # (periods + 1)
    edges: NDArray[
        np.intp
    ]  # (BLOCKS + 1, windows): the first period of each block, and the one after the last

    def period_sql(self, low: int = 0, high: int | None = None) -> str:
        """The period of the time t, by bisection."""
        high = len(self.cuts) - 1 if high is None else high
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        earlier, later = self.period_sql(low, middle), self.period_sql(middle, high)
        return f"CASE WHEN t <= {double(self.cuts[middle])} THEN {earlier} ELSE {later} END"

    def disjoint(self) -> list[int]:
        """The last window, and going back from it those that overlap none before."""
        chosen = [len(self.ends) - 1]
        for window in reversed(range(len(self.ends) - 1)):
            if self.edges[-1, window] <= self.edges[0, chosen[-1]]:
                chosen.append(window)
        return chosen


def schedule(time: Term, window: Span, every: Span, first: float, last: float, n_times: int) -> Schedule:
    """The last window ends at the `last` time. Earlier ones go back as long as the rows fill them."""
    step = every.count * (MEAN_MONTH_DAYS if every.unit == "month" else 1)
    if (count := math.floor((last - first) / step) + 2) > MAX_WINDOWS:
        raise UsageError(
            f'"{time.name}" would have {count:,} windows, and the limit is {MAX_WINDOWS:,}. Raise every.'
        )
    steps = np.arange(count, dtype=np.float64)[::-1] * every.count
    ends = _before(np.full(count, last), steps, every)
    if window.unit == every.unit:
        starts = _before(np.full(count, last), steps + window.count, every)
    else:
        starts = _before(ends, np.full(count, window.count), window)
    # A window may begin up to one ordinary gap before the first time, and lack no row.
    full = first - starts <= 1.1 * (last - first) / max(n_times - 1, 1)
    full[-1] = True
    ends, starts = ends[full], starts[full]

    bounds = np.union1d(starts, ends)
    first_bound, last_bound = np.searchsorted(bounds, starts), np.searchsorted(bounds, ends)
    parts = math.ceil(BLOCKS / (last_bound - first_bound).min())
    cuts = np.interp(np.arange(parts * (len(bounds) - 1) + 1) / parts, np.arange(len(bounds)), bounds)
    edges = np.linspace(parts * first_bound, parts * last_bound, BLOCKS + 1).round().astype(np.intp)
    # A time that is meant to lie on a cut must not slip past it by round-off.
    return Schedule(ends, cuts + time.precision / 8 * max(abs(first), abs(last)), edges)


def _before(times: NDArray[np.float64], counts: NDArray[np.float64], span: Span) -> NDArray[np.float64]:
    if span.unit != "month":
        return times - counts
    # Months are counted back from the day after, so that the end of a month gives the ends of earlier ones.
    next_day = pl.Series(np.floor(times) + 1).cast(pl.Int32).cast(pl.Date)
    earlier = next_day.dt.offset_by(pl.Series([f"-{count:.0f}mo" for count in counts]))
    return times - np.asarray(next_day.to_physical() - earlier.to_physical(), dtype=np.float64)
