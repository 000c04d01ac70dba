"""Elimination for matrices that are well conditioned already, so that one threshold tells a singular one."""

from collections.abc import Callable

import numpy as np

from r2pipe.estimate.arrays import Floats, Mask, diagonal, identity, outer

# A pivot below this share of its diagonal entry is round-off.
SINGULAR = 1e-13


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


def inverse(matrices: Floats) -> Floats:
    """Of symmetric matrices. A direction in which one is zero stays zero."""
    factor, pivots, singular = decorrelate(matrices, SINGULAR * diagonal(matrices))
    return congruent(factor.swapaxes(0, 1) * np.where(singular, 0.0, 1 / np.sqrt(pivots)))


def product(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("ijg,jkg->ikg", left, right)
    return products


def congruent(outside: Floats, inside: Floats | None = None) -> Floats:
    """outside · inside · outsideᵀ: the covariance of a linear map of a vector whose covariance is `inside`."""
    return product(outside if inside is None else product(outside, inside), outside.swapaxes(0, 1))


def map_eigenvalues(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Of symmetric matrices. `function` gets them as (groups, k), ascending."""
    values, axes = np.linalg.eigh(np.nan_to_num(matrices).transpose(2, 0, 1))
    mapped: Floats = np.einsum("gij,gj,gkj->ikg", axes, function(values), axes)
    return mapped
