"""The pass in time order: serial correlation, shared trends, and where each group's holdout begins."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, PerGroup
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.records import read
from r2pipe.passes.scanner import Query, Scanner


@dataclass(frozen=True)
class SerialQuery(Query):
    template = "checks/serial"
    scale: Floats
    n_held: Floats
    merge: bool


@dataclass(frozen=True)
class SerialSums(PerGroup):
    """The columns of sql/checks/serial.sql."""

    n_times: Floats
    ties: Floats
    cutoff: Floats
    residual_square: Floats
    step_square: Floats
    f_sum: Floats
    e_sum: Floats
    f_square: Floats
    e_square: Floats
    f_e: Floats


def serial_pass(scanner: Scanner, fitted: Fitted, n_timed: Floats) -> SerialSums:
    """`n_timed` counts each group's rows that have a time."""
    design = fitted.design
    if not (fitted.size and design.time and design.spec.diagnostics):
        return read(SerialSums, pl.DataFrame(height=fitted.size))
    progress.announce("Checking the order in time")
    n_held = np.maximum(np.floor(n_timed * design.holdout_share + 0.5), 1)
    sums = read(
        SerialSums, scanner.per_group(SerialQuery(fitted.scale, n_held, merge=False), fitted.solution)
    )
    if not (tied := np.flatnonzero(sums.ties > 0)).size:
        return sums
    query = SerialQuery(fitted.scale[:, tied], n_held[tied], merge=True)
    merged = read(SerialSums, scanner.take(tied).per_group(query, fitted.solution.take(tied)))
    # The holdout is a share of the rows, not of the times.
    return replace(sums.updated(tied, merged), cutoff=sums.cutoff)
