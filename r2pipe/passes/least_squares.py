"""Solves the groups, reading their rows again where the first pass left too few digits."""

import numpy as np

from r2pipe.estimate.arrays import Index, Mask
from r2pipe.estimate.centering import around_mean, around_zero
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.estimate.solve import refine, solve
from r2pipe.passes.scanner import Scanner
from r2pipe.passes.totals import Totals


def least_squares(scanner: Scanner, moments: Moments, totals: Totals, wanted: Mask) -> Fitted:
    """Every group, whether or not it can be fitted. Only `wanted` groups are worth reading again."""
    design = scanner.design
    extent, intercept = totals.extent(design), design.spec.intercept
    if intercept:
        centered = around_mean(moments, totals.shift, extent, wanted, scanner.moments)
    else:
        centered = around_zero(moments, extent)
    solution = solve(centered, totals.min_weight, wanted=wanted, intercept=intercept, rescan=scanner.moments)
    return Fitted(design, solution)


def refit(scanner: Scanner, fitted: Fitted) -> tuple[Index, Scanner, Fitted]:
    """The same model on the part of the rows that `scanner` reads, for the groups in which it can be fitted."""
    solution = refine(fitted.solution, np.arange(fitted.size), fitted.design.spec.intercept, scanner.moments)
    refitted = Fitted(fitted.design, solution)
    groups = np.flatnonzero(solution.converged & (refitted.df_resid > 0))
    return groups, scanner.take(groups), refitted.take(groups)
