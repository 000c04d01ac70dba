"""Each coefficient's estimate, error, tests and interval."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Mask, t_quantile, t_tails
from r2pipe.estimate.covariance import Covariance
from r2pipe.estimate.fitted import Fitted
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class Intervals:
    """Each is (1 + terms, groups). The intercept comes first, also in a model that has none."""

    estimate: Floats
    std_error: Floats
    conf_low: Floats
    conf_high: Floats


@dataclass(frozen=True)
class Estimates(Intervals):
    t_value: Floats
    p_value: Floats
    q_value: Floats
    vif: Floats
    aliased: Mask
    unanchored: Mask  # It compares with a reference level that the group lacks.


def intervals(fitted: Fitted, covariance: Covariance, has_reference: Mask) -> Intervals:
    """`has_reference` is (categories with a reference level, groups)."""
    shown = np.where(_aliased(fitted) | _unanchored(fitted.design, has_reference), np.nan, 1.0)
    estimate = shown * fitted.coefficients
    std_error = shown * fitted.sigma * np.sqrt(covariance.variances(fitted.sensitivity))
    half_width = t_quantile(covariance.df, fitted.design.spec.level) * std_error
    return Intervals(estimate, std_error, estimate - half_width, estimate + half_width)


def estimates(fitted: Fitted, covariance: Covariance, has_reference: Mask) -> Estimates:
    found = intervals(fitted, covariance, has_reference)
    t_value = np.where(found.std_error > 0, found.estimate / found.std_error, np.nan)
    p_value = t_tails(t_value, covariance.df)
    spread = np.vstack([np.full(fitted.size, np.nan), fitted.solution.spread[:-1]])
    vif = np.maximum((fitted.sensitivity**2).sum(axis=1) * spread, 1)
    return Estimates(
        **vars(found),
        t_value=t_value,
        p_value=p_value,
        q_value=_benjamini_hochberg(p_value),
        vif=np.where(np.isnan(found.estimate), np.nan, vif),
        aliased=_aliased(fitted),
        unanchored=_unanchored(fitted.design, has_reference),
    )


def _aliased(fitted: Fitted) -> Mask:
    return np.vstack([np.zeros(fitted.size, dtype=bool), fitted.solution.aliased[:-1]])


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
