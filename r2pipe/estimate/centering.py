"""Restates moments around each group's own mean, without losing digits to a large offset."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Mask, diagonal, outer
from r2pipe.estimate.moments import EPSILON, MAX_CANCELLATION, Basis, Extent, Moments, Rescan

# What our own arithmetic may add to a value's round-off, relative to its distance from the center.
ARITHMETIC_NOISE = 32 * EPSILON
MAX_RECENTERINGS = 3


@dataclass(frozen=True)
class Centered(Moments):
    """Moments around `center`, with what a solve must know to tell a real difference from round-off."""

    center: Floats  # (k, groups)
    constant: Mask  # (k, groups)
    noise: Floats  # (k, groups): the round-off of one value of each variable
    norms: Floats  # (k, groups): the size of the numbers that the engine summed


def around_zero(moments: Moments, extent: Extent) -> Centered:
    """For a model without an intercept."""
    size = np.maximum(np.abs(extent.low), np.abs(extent.high))
    return Centered(
        **vars(moments),
        center=np.zeros_like(size),
        constant=size == 0,
        noise=extent.noise() + ARITHMETIC_NOISE * size,
        norms=np.sqrt(diagonal(moments.products)),
    )


def around_mean(moments: Moments, center: Floats, extent: Extent, wanted: Mask, rescan: Rescan) -> Centered:
    """`moments` were taken around `center`. Only `wanted` groups are worth reading again."""
    constant = extent.constant()
    moments, center = _near_mean(moments, center, extent, wanted, rescan)
    center = np.where(constant, extent.low / 2 + extent.high / 2, center)
    sums = np.where(constant, 0.0, moments.sums)
    products = np.where(constant[:, None] | constant[None], 0.0, moments.products)

    # The mean is rarely a double, and the sums keep the part that the new center misses.
    mean = sums / moments.weight
    moved = center + mean
    missed = mean - (moved - center)
    return Centered(
        n=moments.n,
        weight=moments.weight,
        sums=missed * moments.weight,
        products=products - outer(sums, mean) + outer(missed * moments.weight, missed),
        center=moved,
        constant=constant,
        noise=extent.noise() + ARITHMETIC_NOISE * (extent.high - extent.low),
        norms=np.sqrt(diagonal(products)),
    )


def _near_mean(
    moments: Moments, center: Floats, extent: Extent, wanted: Mask, rescan: Rescan
) -> tuple[Moments, Floats]:
    """Sum the groups that lie far from their center again, each around a better one."""
    for _ in range(MAX_RECENTERINGS):
        raw, mean = diagonal(moments.products), moments.mean
        near = np.isfinite(raw) & (raw <= MAX_CANCELLATION * (raw - moments.sums * mean))
        is_far = wanted & ~(near | extent.constant()).all(axis=0)
        if not (far := np.flatnonzero(is_far)).size:
            break
        estimate = center + mean
        plausible = (extent.low <= estimate) & (estimate <= extent.high)
        center = np.where(is_far, np.where(plausible, estimate, extent.low / 2 + extent.high / 2), center)
        moments = moments.updated(far, rescan(far, Basis.around(center[:, far])))
    return moments, center
