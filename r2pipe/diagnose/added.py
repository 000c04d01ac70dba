"""What columns that are not in the model would add to it, from their sums with the model's coordinates.

A column's `sums` are (2 + terms, groups): its weighted sum, that of its product with each unit-length
coordinate, and that of its product with the residual.
"""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.checks import CurveSums

# With less than this share of a column left after the terms, it says nothing that they do not.
MIN_NEW = 1e-7


@dataclass(frozen=True)
class Addition:
    """Columns, each less what the model and the columns before it explain, and scaled to unit length."""

    fitted: Fitted
    gains: Floats  # (columns, groups): each one's product with the residual. Its square is a share of SS_res.
    overlaps: Floats  # (columns, 1 + terms, groups): what was taken from it along the constant and the terms
    rank: Floats  # (groups): the columns that were new

    def slopes(self) -> tuple[Floats, Floats]:
        """Each term's coefficient beside these columns, and its classical t value."""
        fitted, sensitivity = self.fitted, self.fitted.sensitivity[1:]
        overlaps = np.einsum("tjg,cjg->ctg", sensitivity, self.overlaps)
        slopes = fitted.coefficients[1:] - (overlaps * self.gains[:, None]).sum(axis=0) * np.sqrt(
            fitted.ss_res
        )
        variance = fitted.ss_res * (1 - (self.gains**2).sum(axis=0)) / (fitted.df_resid - self.rank)
        return slopes, slopes / np.sqrt(variance * ((sensitivity**2).sum(axis=1) + (overlaps**2).sum(axis=0)))


def add_columns(fitted: Fitted, sums: Floats, products: Floats) -> Addition:
    """`sums` has each column's sums, and `products` is (columns, columns, groups)."""
    if isinstance(fitted, PooledFit):
        return add_columns(fitted.own, _in_own_fit(fitted, sums), products)
    overlaps, gains = sums[:, :-1].copy(), sums[:, -1].copy()
    overlaps[:, 0] *= np.sqrt(fitted.base_leverage)
    left = products - np.einsum("ajg,bjg->abg", overlaps, overlaps)
    rank = np.zeros(fitted.size)
    for i in range(len(sums)):
        scale = np.nan_to_num(1 / np.sqrt(remainder(products[i, i], products[i, i] - left[i, i])))
        rank += scale > 0
        overlaps[i] *= scale
        gains[i] *= scale
        shared = left[i + 1 :, i] * scale
        overlaps[i + 1 :] -= shared[:, None] * overlaps[i]
        gains[i + 1 :] -= shared * gains[i]
        left[i + 1 :, i + 1 :] -= shared[:, None] * shared[None]
    return Addition(fitted, gains, overlaps, rank)


def _in_own_fit(fitted: PooledFit, sums: Floats) -> Floats:
    """Only a least-squares fit has a residual that is uncorrelated with the terms, so columns are added to that."""
    unscaled = sums[:, 1:] * np.sqrt(fitted.solution.pivots)
    with_variables = np.linalg.solve(fitted.solution.factor.transpose(2, 0, 1), unscaled.T)
    with_own = (fitted.own.solution.factor.transpose(2, 0, 1) @ with_variables).T * fitted.own.scale
    return np.concatenate([sums[:, :1], with_own], axis=1)


def add_powers(fitted: Fitted, sums: CurveSums) -> Addition:
    """The powers of a column up to its cube: from the square, if the model has the column itself."""
    products = np.split(sums.with_powers, len(sums.with_powers) // (fitted.n_terms + 1))
    powers = np.arange(4 - len(products), 4)
    with_sums = np.concatenate([sums.powers[powers - 1, None], products], axis=1)
    return add_columns(fitted, with_sums, sums.powers[powers[:, None] + powers - 1])


def remainder(square: Floats, explained: Floats) -> Floats:
    """What is left of a sum of squares; NaN if that is only round-off."""
    return np.where(square - explained > MIN_NEW * square, square - explained, np.nan)
