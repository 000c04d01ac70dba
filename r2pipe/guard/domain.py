"""Where each group's usual rows lie. The guard is built on that, so that no odd row can open it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.solve import refine
from r2pipe.guard.strays import FEWEST_ROWS, Spread, Strays, find_strays
from r2pipe.passes.isolated import isolated_rows
from r2pipe.passes.records import read
from r2pipe.passes.scanner import Leverages, Scanner
from r2pipe.templates import each

# A row is remote if, measured without itself, it has this many times the leverage of any other row, and is
# this many standard deviations from them.
REMOTE_RATIO = 8
REMOTE_DEVIATIONS = 10


@dataclass(frozen=True)
class LimitsQuery(Leverages):
    template = "fit/guard_limits"
    cap: Floats


@dataclass(frozen=True)
class Limits:
    """The columns of sql/fit/guard_limits.sql."""

    max_distance: Floats
    n_isolated: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Domain:
    """A row's distance is its unit leverage, with the group's base leverage in place of an absorbed level's."""

    low: Floats  # (measured terms, groups)
    high: Floats  # (measured terms, groups)
    max_distance: Floats  # (groups), NaN without diagnostics
    isolated: pl.Series  # For each group, the distances of the rows that `max_distance` leaves out.
    # The groups that have stray values, those values, and the fit of the other rows that distances are in.
    stray_groups: Index
    strays: Strays
    usual: Fitted


def find_domain(
    scanner: Scanner, fitted: Fitted, spread: Spread, whole: Limits, isolated: pl.Series
) -> Domain:
    """`whole` and `isolated` describe all of each group's rows."""
    base = _missing_base(fitted)
    groups, strays = find_strays(scanner, fitted, spread)
    domain = Domain(
        whole.low,
        whole.high,
        whole.max_distance + base,
        isolated + pl.Series(base),
        groups,
        strays,
        fitted.take(groups),
    )
    domain = _without_remote_rows(scanner, fitted, spread, domain)
    return _without_strays(scanner.take(groups), domain) if groups.size else domain


def _missing_base(fitted: Fitted) -> Floats:
    """With absorbed effects, the passes give a leverage with no base at all."""
    return fitted.base_leverage * bool(fitted.design.absorb)


def _limits(scanner: Scanner, fitted: Fitted, cap: Floats) -> Limits:
    query = LimitsQuery(fitted.scale, fitted.base_leverage, cap - _missing_base(fitted))
    found = read(Limits, scanner.per_group(query, fitted.solution))
    return replace(found, max_distance=found.max_distance + _missing_base(fitted))


def _without_remote_rows(scanner: Scanner, fitted: Fitted, spread: Spread, domain: Domain) -> Domain:
    """A row whose terms are each ordinary, but together far from all other rows, counts as isolated."""
    n, weight = fitted.solution.n, fitted.solution.weight

    def left_out(distance: Floats) -> Floats:
        leverage = distance * weight / n
        odds: Floats = leverage / np.maximum(1 - leverage, 1e-8)
        return odds

    # Skewed terms and rare levels give great leverage through one term alone, and need no second look.
    one_term = (1 + np.fmax.reduce(spread.extreme_square / spread.variance, initial=0)) / weight
    largest = left_out(domain.max_distance)
    suspect = (n >= FEWEST_ROWS) & (n * largest > REMOTE_DEVIATIONS**2) & (largest > 4 * left_out(one_term))
    suspect[domain.stray_groups] = False
    if not (groups := np.flatnonzero(suspect)).size:
        return domain
    runner_up = domain.max_distance.copy()
    cap = runner_up[groups] * (1 - 1e-7)
    runner_up[groups] = _limits(scanner.take(groups), fitted.take(groups), cap).max_distance
    remote = largest > REMOTE_RATIO * left_out(runner_up)
    listed = pl.concat_list(domain.isolated.fill_null([]), pl.Series(domain.max_distance))
    return replace(
        domain,
        max_distance=np.where(remote, runner_up, domain.max_distance),
        isolated=pl.select(pl.when(pl.Series(remote)).then(listed).otherwise(domain.isolated)).to_series(),
    )


def _without_strays(scanner: Scanner, domain: Domain) -> Domain:
    """A stray value stretches the ranges, and flattens the distances along its term. Both are taken again."""
    groups, strays, design = domain.stray_groups, domain.strays, scanner.design
    sides = {"below": strays.below, "above": strays.above}
    bounds = {f"{side}_{j}": row for side, rows in sides.items() for j, row in enumerate(rows)}
    scanner = scanner.where(each(len(design.numeric), "below_# < z# AND z# < above_#", " AND "), **bounds)
    solution = refine(domain.usual.solution, np.arange(groups.size), design.spec.intercept, scanner.moments)
    usual = Fitted(design, solution)
    limits = _limits(scanner, usual, np.full(groups.size, np.inf))
    isolated = isolated_rows(scanner, usual, limits.n_isolated).unit_leverages + pl.Series(
        _missing_base(usual)
    )

    low, high, max_distance = domain.low.copy(), domain.high.copy(), domain.max_distance.copy()
    terms = len(strays.low)
    low[:terms, groups], high[:terms, groups] = strays.low, strays.high
    inputs = np.flatnonzero([role == "input" for role, _ in design.ranged])
    low[np.ix_(inputs, groups)], high[np.ix_(inputs, groups)] = limits.low[inputs], limits.high[inputs]
    max_distance[groups] = limits.max_distance if design.spec.diagnostics else np.nan
    source = np.arange(max_distance.size)
    source[groups] = source.size + np.arange(groups.size)
    isolated = pl.concat([domain.isolated, isolated]).gather(source)
    return replace(domain, low=low, high=high, max_distance=max_distance, isolated=isolated, usual=usual)
