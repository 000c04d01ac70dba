"""The pass in time order: serial correlation, shared trends, and where each group's holdout begins."""

from dataclasses import dataclass, replace

import numpy as np

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, PerGroup
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.passes.records import read, read_moments
from r2pipe.passes.scanner import InBasis, Scanner


@dataclass(frozen=True)
class SerialQuery(InBasis):
    template = "checks/serial"
    term_scale: Floats
    residual_scale: Floats
    n_held: Floats
    holds_by_condition: bool
    merge: bool


@dataclass(frozen=True)
class SerialSums(PerGroup):
    """The columns of sql/checks/serial.sql."""

    n: Floats  # The distinct times.
    rank_sum: Floats
    cutoff: Floats
    residual_square: Floats
    step_square: Floats
    term_sums: Floats  # (numeric terms, groups), as are the next two
    term_squares: Floats
    term_ranks: Floats


@dataclass(frozen=True)
class Serial:
    sums: SerialSums
    steps: Moments  # Of the changes in the standardized numeric terms, and then in the residual.


def term_scales(fitted: Fitted) -> Floats:
    """(terms, groups): what gives each term a mean square of 1, or 0 if it is aliased."""
    solution = fitted.solution
    return np.where(solution.aliased, 0, np.sqrt(solution.weight / solution.spread))[:-1]


def serial_pass(scanner: Scanner, fitted: Fitted, n_timed: Floats) -> Serial | None:
    """`n_timed` counts each group's rows that have a time."""
    design = fitted.design
    if not (design.time and design.spec.diagnostics and n_timed.any()):
        return None
    progress.announce("Checking the order in time")
    n_held = np.maximum(np.floor(n_timed * design.holdout_share + 0.5), 1)
    serial = _run(scanner, fitted, n_held, merge=False)
    sums = serial.sums
    # Tied rows share the lowest of their ranks, so the ranks add up to less than 0 + 1 + … + (n - 1).
    if not (tied := np.flatnonzero(sums.rank_sum < sums.n * (sums.n - 1) / 2)).size:
        return serial
    merged = _run(scanner.take(tied), fitted.take(tied), n_held[tied], merge=True)
    # The holdout is a share of the rows, not of the times.
    sums = replace(sums.updated(tied, merged.sums), cutoff=sums.cutoff)
    return Serial(sums, serial.steps.updated(tied, merged.steps))


def _run(scanner: Scanner, fitted: Fitted, n_held: Floats, *, merge: bool) -> Serial:
    design = fitted.design
    by_condition = isinstance(design.spec.holdout, str)
    query = SerialQuery(term_scales(fitted), fitted.scale[-1], n_held, by_condition, merge)
    found = scanner.per_group(query, fitted.solution)
    steps = read_moments(found, len(design.numeric) + 1)
    return Serial(read(SerialSums, found), replace(steps, n=steps.n - 1, weight=steps.weight - 1))
