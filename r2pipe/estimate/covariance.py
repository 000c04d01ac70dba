"""The covariance of a fit's coefficients.

It is held for the unit-length coordinates, the constant and then one for each term, and in units of σ². There
it is well conditioned however collinear the terms are, and the classical one is the identity.
"""

from dataclasses import dataclass, replace

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, PerGroup, f_tail, identity, placed
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.terms.design import Design

# An eigenvalue, or a squared cosine, below this is round-off.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Shifts(PerGroup):
    """How far each cell's absence moves its group's coordinates. The last axis is the cell."""

    gid: Index
    label: Index
    shift: Floats


@dataclass(frozen=True)
class Covariance:
    kind: str
    matrix: Floats  # (1 + terms, 1 + terms, groups)
    df: Floats  # (groups): of the t distribution that goes with it
    # Like `matrix`: it spans the directions that rest on one row or cell, so that nothing shows their error.
    unidentified: Floats | None = None
    n_cells: Floats | None = None  # (groups): the clusters or blocks
    shifts: Shifts | None = None  # Kept for pooling, which asks whether groups err together.

    def placed(self, groups: Index, size: int) -> "Covariance":
        """That of some groups, among `size`."""
        arrays = {
            name: placed(each, groups, size)
            for name, each in vars(self).items()
            if isinstance(each, np.ndarray)
        }
        shifts = self.shifts and replace(self.shifts, gid=groups[self.shifts.gid])
        return Covariance(self.kind, shifts=shifts, **arrays)

    def variances(self, combinations: Floats) -> Floats:
        """Of linear combinations of the coordinates, given as (combinations, 1 + terms, groups)."""
        variances = np.maximum(_quadratic_forms(self.matrix, combinations), 0)
        if self.unidentified is not None and self.unidentified.any():
            lengths = (combinations**2).sum(axis=1)
            variances[_quadratic_forms(self.unidentified, combinations) > NEGLIGIBLE * lengths] = np.nan
        return variances


def _quadratic_forms(matrix: Floats, vectors: Floats) -> Floats:
    forms: Floats = (np.einsum("cag,abg->cbg", vectors, matrix) * vectors).sum(axis=1)
    return forms


def se_kind(design: Design) -> str:
    """By default a jackknife, which leaves out together the rows whose errors may be related."""
    if design.spec.se != "auto":
        return design.spec.se
    return "cluster" if design.cluster else "time_blocks" if design.time else "hc3"


def classical(fitted: Fitted) -> Covariance:
    return Covariance("classical", identity(1 + fitted.n_terms, fitted.size), fitted.df_resid)


def sandwich(fitted: Fitted, kind: str, scores: Moments, isolated: Moments) -> Covariance:
    """`scores` are the coordinates' moments, weighted by squared residuals that add up to 1.

    HC3 is the jackknife by rows, so it cannot judge what rests on one of the `isolated` rows.
    """
    if kind == "hc1":
        return Covariance(kind, fitted.solution.n * scores.bordered(fitted.constant), fitted.df_resid)
    matrix = fitted.df_resid * scores.bordered(fitted.constant)
    return Covariance(kind, matrix, fitted.df_resid, isolated.bordered(fitted.constant))


def wald_test(fitted: Fitted, covariance: Covariance) -> tuple[Floats, Floats]:
    """The F statistic of all terms together and its p-value; NaN where their covariance is singular."""
    effects, df = fitted.effects / fitted.sigma, covariance.df
    if covariance.kind == "classical" and fitted.design.pool_keys is None:
        f_value = (effects**2).sum(axis=0) / fitted.rank
    else:
        matrix = np.nan_to_num(covariance.matrix[1:, 1:], posinf=0).transpose(2, 0, 1)
        matrix[:, range(fitted.n_terms), range(fitted.n_terms)] += fitted.solution.aliased[:-1].T
        variances, axes = np.linalg.eigh(matrix)
        rotated = np.einsum("gja,jg->ga", axes, effects)
        regular = variances[:, 0] > NEGLIGIBLE * variances[:, -1]
        f_value = np.where(regular, (rotated**2 / variances).sum(axis=1) / fitted.rank, np.nan)
    if covariance.unidentified is not None:
        f_value[np.trace(covariance.unidentified) > NEGLIGIBLE] = np.nan
    if covariance.n_cells is not None:
        # Hotelling's correction: a covariance from few cells is least exact in its narrowest direction.
        lost = np.where(covariance.n_cells > 0, fitted.rank - 1, 0)
        df = np.where(df > lost, df - lost, np.nan)
        f_value *= df / covariance.df
    f_value[fitted.sigma == 0] = np.nan
    return f_value, f_tail(f_value, fitted.rank, df)
