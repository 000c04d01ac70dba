"""A fit for each group and window, from one pass that sums each period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, Mask, PerGroup
from r2pipe.estimate.centering import around_mean, around_zero
from r2pipe.estimate.coefficients import Intervals, intervals
from r2pipe.estimate.covariance import classical
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import Cells, jackknife
from r2pipe.estimate.solve import solve
from r2pipe.estimate.windows import Drift, Stretch, drift, spans
from r2pipe.passes.cells import center_cells, sum_cells
from r2pipe.passes.scanner import Query, Scanner
from r2pipe.passes.totals import extent_of
from r2pipe.terms.windows import BLOCKS, Schedule, schedule

# Groups are worked through in parts of about this many matrix entries.
PART_VALUES = 2_000_000


@dataclass(frozen=True)
class Times(Query):
    template = "fit/times"


@dataclass(frozen=True)
class WindowFits(Intervals, PerGroup):
    """The last axis runs through one group's windows, and then the next group's."""

    n: Floats
    r2: Floats
    df: Floats


@dataclass(frozen=True)
class Windows:
    starts: Floats  # (windows): the first time that any group has in each
    ends: Floats
    fits: WindowFits
    drift: Drift


def windows(scanner: Scanner, fitted: Fitted) -> Windows | None:
    design = fitted.design
    if not (fitted.size and design.time and design.window and design.every):
        return None
    progress.announce("Fitting the windows")
    first, last, n_times = scanner.run(Times()).row(0)
    if not n_times:
        return None
    plan = schedule(design.time, design.window, design.every, first, last, n_times)
    rows, center = (
        scanner.also_where("t > earliest", earliest=np.full(fitted.size, plan.cuts[0])),
        fitted.solution.center,
    )
    sums = sum_cells(rows, center, plan.period_sql())
    if design.spec.intercept:
        # Two rows may lie close together by chance, and their spread hardly counts in a window.
        centered = center_cells(rows, center, plan.period_sql(), sums, wanted=sums.moments.n > 2)
    else:
        centered = around_zero(sums.moments, sums.extent)

    count, period = len(plan.cuts), sums.cell.cast(pl.Int64).to_numpy()
    part_size = PART_VALUES // (max(count, plan.edges.size) * len(center) ** 2) + 1
    parts = []
    for start in range(0, fitted.size, part_size):
        groups = np.arange(start, min(start + part_size, fitted.size))
        cells = np.arange(*np.searchsorted(sums.gid, [start, start + part_size]))
        position = (sums.gid[cells] - start) * count + period[cells]
        periods = Stretch.of(centered.take(cells), sums.extent.take(cells), position, groups.size * count)
        parts.append(_fit_windows(scanner.take(groups), fitted.solution.min_weight[groups], periods, plan))
    fits = WindowFits.joined(parts)

    first_times = np.full(count, np.inf)
    np.minimum.at(first_times, period, sums.first_time)
    starts = np.minimum.accumulate(first_times[::-1])[::-1][plan.edges[0]]
    apart = (
        each.reshape(-1, fitted.size, len(plan.ends))[..., plan.disjoint()]
        for each in (fits.estimate[1:], fits.std_error[1:], fits.df)
    )
    return Windows(starts, plan.ends, fits, drift(*apart))


def _fit_windows(scanner: Scanner, min_weight: Floats, periods: Stretch, plan: Schedule) -> WindowFits:
    design, groups = scanner.design, min_weight.size
    intercept, gid = design.spec.intercept, np.repeat(np.arange(groups), len(plan.ends))
    whole = spans(periods, groups, plan.edges[0], plan.edges[-1] - plan.edges[0])
    after, until = (np.tile(plan.cuts[edge], groups) for edge in plan.edges[[0, -1]])
    rescan = (
        scanner.take(gid)
        .also_where("t > window_after AND t <= window_until", window_after=after, window_until=until)
        .moments
    )

    extent, moments = extent_of(design, whole.low, whole.high), whole.around(whole.center)
    wanted = (whole.n >= max(design.spec.min_rows, 2 + intercept)) & ~extent.constant()[-1]
    centered = (
        around_mean(moments, whole.center, extent, wanted, rescan)
        if intercept
        else around_zero(moments, extent)
    )
    centered = replace(centered, norms=np.where(centered.constant, 0.0, whole.norms()))
    fitted = Fitted(
        design, solve(centered, min_weight[gid], wanted=wanted, intercept=intercept, rescan=rescan)
    )
    ok = np.where(wanted & fitted.solution.converged & (fitted.rank > 0) & (fitted.df_resid > 0), 1.0, np.nan)

    if design.spec.se == "classical":
        covariance = classical(fitted)
    else:
        covariance = jackknife(fitted, "time_blocks", _blocks(periods, fitted, plan))
    found = intervals(fitted, covariance, _has_reference(fitted, whole))
    shown = {name: ok * values for name, values in vars(found).items()}
    return WindowFits(**shown, n=whole.n, r2=ok * fitted.r2, df=covariance.df)


def _blocks(periods: Stretch, fitted: Fitted, plan: Schedule) -> Iterator[Cells]:
    """Neighbouring windows share most of their blocks, so each is added up once."""
    groups = fitted.size // len(plan.ends)
    bounds = np.stack([plan.edges[:-1].ravel(), np.diff(plan.edges, axis=0).ravel()])
    (first, length), position = np.unique(bounds, axis=1, return_inverse=True)
    distinct = spans(periods, groups, first, length)
    for label, block in enumerate(position.reshape(BLOCKS, -1)):
        moments = distinct.take((np.arange(groups)[:, None] * first.size + block).ravel()).in_coordinates(
            fitted
        )
        present = np.flatnonzero(moments.n)
        yield Cells(present, np.full(present.size, label), moments.take(present))


def _has_reference(fitted: Fitted, whole: Stretch) -> Mask:
    """A window has rows of a category's reference level if the other levels do not account for all its rows."""
    design, mean = fitted.design, whole.center + whole.mean
    position = {term.name: j for j, term in enumerate(design.predictors)}
    shares = [
        mean[[position[term.name] for term in each.dummies]].sum(axis=0)
        for each in design.categories
        if each.reference is not None
    ]
    return np.array(shares).reshape(-1, fitted.size) < 1 - 1e-9
