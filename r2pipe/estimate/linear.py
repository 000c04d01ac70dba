"""Elimination for matrices that are well conditioned already, so that one threshold tells a singular one."""

import numpy as np

from r2pipe.estimate.arrays import Floats, Mask, identity, outer


def decorrelate(products: Floats, smallest_pivots: Floats) -> tuple[Floats, Floats, Mask]:
    """The L⁻¹ and D of L·D·Lᵀ, and which pivots were too small to use.

    Row j of L⁻¹ takes from variable j all that the earlier ones explain. So where its pivot is too small,
    that row is a direction in which the rows do not vary.
    """
    k, _, size = products.shape
    products, factor = products.copy(), identity(k, size)
    for j in range(k - 1):
        rest, pivot = slice(j + 1, None), products[j, j]
        multipliers = products[rest, j] * np.where(pivot > smallest_pivots[j], 1 / pivot, 0.0)
        products[rest, rest] -= outer(multipliers, products[rest, j])
        factor[rest, : j + 1] -= outer(multipliers, factor[j, : j + 1])
    pivots = np.diagonal(products).T
    return factor, pivots, ~(pivots > smallest_pivots)


def inverse_of_factor(factor: Floats) -> Floats:
    """Of unit lower triangular matrices."""
    inverse = identity(*factor.shape[1:])
    for j in range(1, len(factor)):
        inverse[j, :j] = -np.einsum("ig,ikg->kg", factor[j, :j], inverse[:j, :j])
    return inverse
