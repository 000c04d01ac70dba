"""Absorbed effects: each row less its level's mean goes through the ordinary fit."""

import numpy as np

from r2pipe.estimate.arrays import Index, Mask, diagonal, sum_by
from r2pipe.estimate.centering import Centered
from r2pipe.estimate.moments import MAX_CANCELLATION, Extent, Moments


def loses_digits(levels: Moments, extent: Extent, gid: Index, groups: int) -> Mask:
    """Whether each group's levels lie so far from its center that their own spread is lost in the sums."""
    varies = ~extent.constant()
    raw, own = (
        sum_by(gid, np.where(varies, diagonal(each), 0), groups)
        for each in (levels.products, levels.centered())
    )
    return np.asarray(~(raw <= MAX_CANCELLATION * own).all(axis=0))


def within_levels(levels: Centered, gid: Index, groups: int) -> Centered:
    """Each group's moments of its rows less their levels' means."""
    noise = np.zeros((groups, len(levels.noise)))
    np.maximum.at(noise, gid, levels.noise.T)
    return Centered(
        n=sum_by(gid, levels.n, groups),
        weight=sum_by(gid, levels.weight, groups),
        sums=np.zeros_like(noise.T),
        products=sum_by(gid, levels.centered(), groups),
        center=np.zeros_like(noise.T),
        constant=sum_by(gid, ~levels.constant, groups) == 0,
        noise=noise.T,
        norms=np.sqrt(sum_by(gid, levels.norms**2, groups)),
    )
