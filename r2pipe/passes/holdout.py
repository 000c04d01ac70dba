"""Refits each group without its held-out rows, and sums the errors on them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, PerGroup
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.pooling import refit
from r2pipe.passes.records import read
from r2pipe.passes.scanner import Leverages, Scanner


@dataclass(frozen=True)
class HoldoutQuery(Leverages):
    template = "checks/holdout"
    alias_tolerance: Floats
    outcome_mean: Floats
    half_width: Floats
    aliased: list[int]


@dataclass(frozen=True)
class HoldoutSums(PerGroup):
    """The columns of sql/checks/holdout.sql, and what the fit on the other rows expected."""

    n: Floats
    weight: Floats
    ss_res: Floats
    ss_tot: Floats
    standard_square: Floats
    n_covered: Floats
    training_sigma: Floats
    training_df: Floats


def holdout_passes(scanner: Scanner, fitted: Fitted, cutoff: Floats) -> HoldoutSums:
    """`cutoff` is each group's last training time, which applies when a share is held out by time."""
    design = fitted.design
    sums = read(HoldoutSums, pl.DataFrame(height=fitted.size))
    if not (fitted.size and (design.spec.holdout or design.holdout_share)):
        return sums

    progress.announce("Testing on the holdout")
    by_time = design.time and design.holdout_share
    held, bounds = ("coalesce(t > cutoff, false)", {"cutoff": cutoff}) if by_time else ("held", {})
    groups, scanner, training = refit(scanner.where(f"NOT {held}", **bounds), fitted)
    if not groups.size:
        return sums

    solution = training.solution
    # After a perfect fit, an error within round-off is no miss.
    round_off = solution.alias_tolerance[-1] * np.sqrt(solution.min_weight)
    sigma = np.where(solution.aliased[-1], round_off, training.sigma)
    query = HoldoutQuery(
        scale=training.scale,
        base_leverage=training.base_leverage,
        alias_tolerance=solution.alias_tolerance,
        outcome_mean=training.outcome_offset,
        half_width=training.t_critical * sigma,
        aliased=np.flatnonzero(solution.aliased[:-1].any(axis=1)).tolist(),
    )
    found = read(HoldoutSums, scanner.where(held, **scanner.bounds).per_group(query, solution))
    return sums.updated(groups, replace(found, training_sigma=sigma, training_df=training.df_resid))
