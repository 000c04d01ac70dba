"""Refits each group without its held-out rows, and sums the errors on them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, PerGroup, t_quantile
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.pooling import refit
from r2pipe.passes.records import read
from r2pipe.passes.scanner import Leverages, Scanner

# The check counts the rows outside intervals that should miss this share, whatever `level` is.
MISS_RATE = 0.05


@dataclass(frozen=True)
class HoldoutQuery(Leverages):
    template = "checks/holdout"
    alias_tolerance: Floats
    origin: Floats
    half_width: Floats
    miss_width: Floats
    held: str
    aliased: list[int]


@dataclass(frozen=True)
class HoldoutSums(PerGroup):
    """The columns of sql/checks/holdout.sql, and what the fit on the other rows expected."""

    n: Floats
    weight: Floats
    low: Floats
    high: Floats
    ss_res: Floats
    ss_tot: Floats
    ss_naive: Floats
    standard_square: Floats
    n_covered: Floats
    n_missed: Floats
    training_sigma: Floats
    training_df: Floats
    training_slopes: Floats  # (terms, groups)


def holdout_passes(scanner: Scanner, fitted: Fitted, cutoff: Floats) -> HoldoutSums:
    """`cutoff` is each group's last training time."""
    design = fitted.design
    sums = read(HoldoutSums, pl.DataFrame(height=fitted.size))
    sums = replace(sums, training_slopes=np.full((fitted.n_terms, fitted.size), np.nan))
    if not (fitted.size and (design.spec.holdout or design.holdout_share)):
        return sums

    progress.announce("Testing on the holdout")
    held = "coalesce(t > cutoff, false)" if design.time and design.holdout_share else "held"
    groups, scanner, training = refit(scanner.where(f"NOT {held}", cutoff=cutoff), fitted)
    if not groups.size:
        return sums

    solution = training.solution
    # After a perfect fit, an error within round-off is no miss.
    round_off = solution.alias_tolerance[-1] * np.sqrt(solution.min_weight)
    sigma = np.where(solution.aliased[-1], round_off, training.sigma)
    df = np.floor(training.pooling.sigma_df) if isinstance(training, PooledFit) else training.df_resid
    query = HoldoutQuery(
        scale=training.scale,
        base_leverage=training.base_leverage,
        alias_tolerance=solution.alias_tolerance,
        origin=solution.center[-1],
        half_width=training.t_critical * sigma,
        miss_width=t_quantile(df, 1 - MISS_RATE) * sigma,
        held=held,
        aliased=np.flatnonzero(solution.aliased[:-1].any(axis=1)).tolist(),
    )
    # The naive forecast is the mean of the last training time's rows, or without time of all training rows.
    rows = scanner.where(f"({held} OR t = cutoff)" if design.time else "true", **scanner.bounds)
    found = replace(
        read(HoldoutSums, rows.per_group(query, solution)),
        training_sigma=sigma,
        training_df=df,
        training_slopes=training.coefficients[1:],
    )
    return sums.updated(groups, found)
