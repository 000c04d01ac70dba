"""Each coefficient's estimate, error, tests and interval."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Mask, t_quantile, t_tails
from r2pipe.estimate.covariance import Covariance
from r2pipe.estimate.fitted import Fitted
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class Estimates:
    """Each is (1 + terms, groups). The intercept comes first, also in a model that has none."""

    estimate: Floats
    std_error: Floats
    t_value: Floats
    p_value: Floats
    q_value: Floats
    conf_low: Floats
    conf_high: Floats
    vif: Floats
    aliased: Mask
    unanchored: Mask  # It compares with a reference level that the group lacks.


def estimates(fitted: Fitted, covariance: Covariance, has_reference: Mask) -> Estimates:
    """`has_reference` is (categories with a reference level, groups)."""
    solution, sensitivity = fitted.solution, fitted.sensitivity
    aliased = np.vstack([np.zeros(fitted.size, dtype=bool), solution.aliased[:-1]])
    unanchored = _unanchored(fitted.design, has_reference)
    shown = np.where(aliased | unanchored, np.nan, 1.0)

    estimate = shown * fitted.coefficients
    std_error = shown * fitted.sigma * np.sqrt(covariance.variances(sensitivity))
    t_value = np.where(std_error > 0, estimate / std_error, np.nan)
    p_value = t_tails(t_value, covariance.df)
    half_width = t_quantile(covariance.df, fitted.design.spec.level) * std_error
    spread = np.vstack([np.full(fitted.size, np.nan), solution.spread[:-1]])
    return Estimates(
        estimate=estimate,
        std_error=std_error,
        t_value=t_value,
        p_value=p_value,
        q_value=_benjamini_hochberg(p_value),
        conf_low=estimate - half_width,
        conf_high=estimate + half_width,
        vif=shown * np.maximum((sensitivity**2).sum(axis=1) * spread, 1),
        aliased=aliased,
        unanchored=unanchored,
    )


def _unanchored(design: Design, has_reference: Mask) -> Mask:
    position = {term.name: i for i, term in enumerate(design.predictors, start=1)}
    unanchored = np.zeros((1 + len(position), has_reference.shape[1]), dtype=bool)
    # Without an intercept, the levels of a category that has no reference take its place.
    baseline = [position[t.name] for c in design.categories if c.reference is None for t in c.dummies]
    referenced = [category for category in design.categories if category.reference is not None]
    for category, seen in zip(referenced, has_reference, strict=True):
        if design.spec.intercept or baseline:
            unanchored[[0, *baseline, *(position[term.name] for term in category.dummies)]] |= ~seen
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
