"""Estimates and their errors: one row per fitted group and term."""

import numpy as np
import polars as pl

from r2pipe.fitting.arrays import Floats, Mask, defined, t_tails
from r2pipe.fitting.fitted import Fitted
from r2pipe.terms.design import Design

INTERCEPT = "(intercept)"


def coefficients(fitted: Fitted, sandwich: Floats | None, high: Floats) -> pl.DataFrame:
    """The coefficients table, with `gid` for the group and the flags that findings read."""
    design, solution = fitted.design, fitted.solution
    predictors = design.predictors
    # Rows: the intercept, then each term. It is dropped at the end if the model has none.
    origin = -(solution.factor * solution.center[None]).sum(axis=1) - solution.remainder
    estimate = np.vstack([-origin[-1], -solution.factor[-1, :-1]]) + 0.0
    # (coefficients, coordinates, groups): how each coefficient depends on the unit-length coordinates.
    sensitivity = np.concatenate([origin[None, :-1], solution.factor[:-1, :-1].swapaxes(0, 1)])
    sensitivity *= fitted.scale[None, :-1]
    leverage = np.einsum("cjg,cjg->cg", sensitivity, sensitivity)
    vif = np.maximum(leverage * np.vstack([np.full(fitted.size, np.nan), solution.spread[:-1]]), 1)
    leverage[0] += fitted.base_leverage
    std_error = fitted.sigma * np.sqrt(leverage) if sandwich is None else _robust(sensitivity, sandwich)

    aliased = np.vstack([np.zeros(fitted.size, dtype=bool), solution.aliased[:-1]])
    unanchored = _without_reference(design, high)
    for values in (estimate, std_error, vif):
        values[aliased | unanchored] = np.nan
    t_value = np.where(std_error > 0, estimate / std_error, np.nan)
    p_value = t_tails(t_value, fitted.df_resid)

    kept = slice(0 if design.spec.intercept else 1, None)
    numbers = {
        "estimate": estimate,
        "std_error": std_error,
        "t_value": t_value,
        "p_value": p_value,
        "q_value": _benjamini_hochberg(p_value),
        "conf_low": estimate - fitted.t_critical * std_error,
        "conf_high": estimate + fitted.t_critical * std_error,
        "vif": vif,
    }
    terms = pl.DataFrame(
        {
            "term": [INTERCEPT, *(term.name for term in predictors)],
            "numeric": [False, *(term.form != "dummy" for term in predictors)],
        }
    )[kept]
    return terms[np.tile(np.arange(terms.height), fitted.size)].with_columns(
        gid=np.repeat(np.arange(fitted.size), terms.height),
        aliased=aliased[kept].T.ravel(),
        unanchored=unanchored[kept].T.ravel(),
        **{name: defined(values[kept].T.ravel()) for name, values in numbers.items()},
    )


def wald_f(fitted: Fitted, sandwich: Floats) -> Floats:
    """The F statistic of all terms under the robust covariance; NaN where that is singular."""
    terms = len(fitted.effects)
    covariance = np.nan_to_num(sandwich[1:, 1:] / fitted.sigma**2, posinf=0).transpose(2, 0, 1)
    covariance[:, range(terms), range(terms)] += fitted.solution.aliased[:-1].T
    variances, axes = np.linalg.eigh(covariance)
    rotated = np.einsum("gja,jg->ga", axes, fitted.effects / fitted.sigma)
    regular = variances[:, 0] > 1e-12 * variances[:, -1]
    return np.where(regular, (rotated**2 / variances).sum(axis=1) / fitted.rank, np.nan)


def _robust(sensitivity: Floats, sandwich: Floats) -> Floats:
    on_mean = np.zeros_like(sensitivity[:, :1])
    on_mean[0] = 1
    full = np.concatenate([on_mean, sensitivity], axis=1)
    variance: Floats = (np.einsum("cag,abg->cbg", full, sandwich) * full).sum(axis=1)
    return np.sqrt(np.maximum(variance, 0))


def _without_reference(design: Design, high: Floats) -> Mask:
    """(1 + terms, groups): the coefficients that compare with a reference level which the group lacks."""
    position = {term.name: i for i, term in enumerate(design.predictors, start=1)}
    unanchored = np.zeros((1 + len(position), high.shape[1]), dtype=bool)
    # Without an intercept, the levels of a category that has no reference stand in for it.
    baseline = [position[t.name] for c in design.categories if c.reference is None for t in c.dummies]
    referenced = [category for category in design.categories if category.reference is not None]
    for category, seen in zip(referenced, high[len(design.ranged) :], strict=True):
        if design.spec.intercept or baseline:
            unanchored[[0, *baseline, *(position[term.name] for term in category.dummies)]] |= seen == 0
    return unanchored


def _benjamini_hochberg(p_values: Floats) -> Floats:
    """Each term's p-values, adjusted across the groups that have one."""
    order = np.argsort(p_values, axis=1)  # NaN sorts last.
    ranked = np.take_along_axis(p_values, order, axis=1)
    tests = np.isfinite(ranked).sum(axis=1, keepdims=True)
    scaled = ranked * (tests / np.arange(1, ranked.shape[1] + 1))
    q_values = np.empty_like(p_values)
    np.put_along_axis(q_values, order, np.fmin.accumulate(scaled[:, ::-1], axis=1)[:, ::-1], axis=1)
    return q_values
