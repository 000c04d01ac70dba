"""The coefficients: one row per fitted group and term."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats, t_tails
from r2pipe.estimate.coefficients import Estimates
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import WithTime
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.estimate.windows import Drift
from r2pipe.passes.records import by_group_and_term
from r2pipe.terms.design import Design

INTERCEPT = "(intercept)"


def coefficients(
    fitted: Fitted, estimates: Estimates, with_time: WithTime | None, drift: Drift | None
) -> pl.DataFrame:
    """It has `gid` for the group, and the flags and other estimates of each slope that the findings read."""
    missing = np.full((fitted.n_terms, fitted.size), np.nan)
    slopes = {"own_estimate": missing, "own_share": missing}
    if isinstance(fitted, PooledFit):
        slopes |= {name: values for name, values in vars(fitted.pooling).items() if name.startswith("own_")}
    if drift:
        slopes |= vars(drift)
    if with_time:
        slopes |= {"with_time_estimate": with_time.estimate, "with_time_p_value": with_time.p_value}
    if plain := fitted.without_effects:
        estimate = np.where(plain.solution.aliased[:-1], np.nan, plain.coefficients[1:])
        std_error = plain.sigma * np.sqrt((plain.sensitivity[1:] ** 2).sum(axis=1))
        p_value = t_tails(estimate / std_error, plain.df_resid)
        slopes |= {"without_effects_estimate": estimate, "without_effects_p_value": p_value}
    padded = {name: np.vstack([missing[:1], values]) for name, values in slopes.items()}
    return by_coefficient(fitted.design, vars(estimates) | padded)


def by_coefficient(design: Design, arrays: dict[str, Floats]) -> pl.DataFrame:
    """From arrays of (1 + terms, groups), less the intercept if the model has none of its own."""
    terms = pl.DataFrame(
        {
            "term": [INTERCEPT, *(term.name for term in design.predictors)],
            "numeric": [False, *(term.form != "dummy" for term in design.predictors)],
        }
    )
    kept = slice(0 if design.has_intercept else 1, None)
    return by_group_and_term(terms[kept], {name: values[kept] for name, values in arrays.items()})
