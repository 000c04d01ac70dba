"""Refits each group without its held-out rows, and measures the error on them."""

from functools import partial

import numpy as np

from r2pipe import progress
from r2pipe.fitting.arrays import Floats
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.scan import Scanner, floats
from r2pipe.fitting.solve import refit

MEASURES = ("holdout_n", "holdout_r2", "holdout_rmse", "holdout_coverage", "holdout_excess", "training_df")


def holdout_passes(scanner: Scanner, fitted: Fitted, cutoff: Floats) -> dict[str, Floats]:
    """`cutoff` is each group's last training time, which applies when a share is held out by time."""
    spec = fitted.design.spec
    measures = {name: np.full(fitted.size, np.nan) for name in MEASURES}
    if not (fitted.size and (spec.holdout or spec.holdout_share)):
        return measures

    progress.announce("Testing on the holdout")
    by_time = {"cutoff": cutoff} if spec.time and spec.holdout_share else {}
    rescan = partial(scanner.moments, part="training", cutoff=by_time.get("cutoff"))
    refitted = Fitted(fitted.design, refit(fitted.solution, intercept=spec.intercept, rescan=rescan))
    groups = np.flatnonzero(refitted.solution.converged & (refitted.df_resid > 0))
    if not groups.size:
        return measures

    training = Fitted(fitted.design, refitted.solution.take(groups))
    solution = training.solution
    # After a perfect fit, an error within round-off is no miss.
    sigma = np.where(solution.aliased[-1], solution.slack[-1] * np.sqrt(solution.min_weight), training.sigma)
    found = scanner.take(groups).over(
        "holdout",
        solution,
        {
            "scale": training.scale,
            "slack": solution.slack,
            "base_leverage": training.base_leverage,
            "outcome_mean": training.outcome_offset,
            "half_width": training.t_critical * sigma,
            **{name: values[groups] for name, values in by_time.items()},
        },
        part="held",
        aliased=np.flatnonzero(solution.aliased[:-1].any(axis=1)),
    )
    sums = {column.name: floats(column) for column in found}
    measured = {
        "holdout_n": sums["n"],
        "holdout_r2": 1 - sums["ss_res"] / sums["ss_tot"],
        "holdout_rmse": np.sqrt(sums["ss_res"] / sums["weight"]),
        "holdout_coverage": sums["n_covered"] / sums["n"],
        # How many times larger the errors are than the training fit expected.
        "holdout_excess": np.sqrt(sums["standard_square"] / sums["n"]) / sigma,
        "training_df": training.df_resid,
    }
    for name, values in measured.items():
        measures[name][groups] = values
    return measures
