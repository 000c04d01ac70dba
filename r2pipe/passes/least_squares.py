"""Solves the groups, reading their rows again where the first pass left too few digits."""

from dataclasses import replace

import numpy as np

from r2pipe import progress
from r2pipe.estimate.absorbed import loses_digits, within_levels
from r2pipe.estimate.arrays import Mask, sum_by
from r2pipe.estimate.centering import around_mean, around_zero
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.estimate.solve import refine, solve
from r2pipe.keys import key_aliases
from r2pipe.passes.cells import center_cells, sum_cells
from r2pipe.passes.records import defined, to_lists
from r2pipe.passes.scanner import Scanner
from r2pipe.passes.totals import Totals


def least_squares(scanner: Scanner, moments: Moments, totals: Totals, wanted: Mask) -> tuple[Scanner, Fitted]:
    """Every group, whether or not it can be fitted. Only `wanted` groups are worth reading again."""
    design = scanner.design
    extent, intercept = totals.extent(design), design.spec.intercept
    if intercept:
        centered = around_mean(moments, totals.shift, extent, wanted, scanner.moments)
    else:
        centered = around_zero(moments, extent)
    solution = solve(centered, totals.min_weight, wanted=wanted, intercept=intercept, rescan=scanner.moments)
    plain = Fitted(design, solution)
    return _absorbing(scanner, plain, wanted) if design.absorb else (scanner, plain)


def solve_again(scanner: Scanner, fitted: Fitted) -> tuple[Scanner, Fitted]:
    """Every group's own least squares on the part of its rows that `scanner` reads."""
    fitted = fitted.own if isinstance(fitted, PooledFit) else fitted
    if fitted.without_effects:
        return _absorbing(
            replace(scanner, levels=None), fitted.without_effects, np.ones(fitted.size, dtype=bool)
        )
    solution = refine(fitted.solution, np.arange(fitted.size), fitted.design.spec.intercept, scanner.moments)
    return scanner, Fitted(fitted.design, solution)


def _absorbing(scanner: Scanner, plain: Fitted, wanted: Mask) -> tuple[Scanner, Fitted]:
    """The fit within levels, and a scanner whose rows are measured from their levels' means."""
    progress.announce("Summing each level")
    center = np.nan_to_num(plain.solution.center, posinf=0, neginf=0)
    sums = sum_cells(scanner, center, "level")
    far = wanted & loses_digits(sums.moments, sums.extent, sums.gid, plain.size)
    levels = center_cells(scanner, center, "level", sums, far[sums.gid])

    table = scanner.take(sums.gid).keys.with_columns(
        sums.cell.alias(key_aliases(scanner.keys.width + 1)[-1]),
        gid=sums.gid,
        n_obs=levels.n.astype(np.int64),
        center=to_lists(levels.center),
        remainder=to_lists(levels.mean),
        base_leverage=1 / levels.weight,
        mean_time=defined(sums.mean_time),
    )
    scanner = scanner.with_levels(table)
    within = within_levels(levels, sums.gid, plain.size)
    solution = solve(within, plain.solution.min_weight, wanted=wanted, intercept=True, rescan=scanner.moments)
    solution = replace(solution, converged=solution.converged & np.isfinite(plain.ss_tot))
    return scanner, Fitted(
        plain.design, solution, plain, sum_by(sums.gid, np.ones(sums.gid.size), plain.size)
    )
