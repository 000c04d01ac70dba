"""The covariance of a fit's coefficients, by each method.

It is held for the unit-length coordinates, the constant and then one for each term, and in units of σ². There
it is well conditioned however collinear the terms are, and the classical one is the identity.
"""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, f_tail, identity
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments

# An eigenvalue below this share of the largest is round-off.
SINGULAR = 1e-12


@dataclass(frozen=True)
class Covariance:
    kind: str
    matrix: Floats  # (1 + terms, 1 + terms, groups)
    df: Floats  # (groups): of the t distribution that goes with it

    def variances(self, combinations: Floats) -> Floats:
        """Of linear combinations of the coordinates, given as (combinations, 1 + terms, groups)."""
        return np.maximum(_quadratic_forms(self.matrix, combinations), 0)


def _quadratic_forms(matrix: Floats, vectors: Floats) -> Floats:
    forms: Floats = (np.einsum("cag,abg->cbg", vectors, matrix) * vectors).sum(axis=1)
    return forms


def classical(fitted: Fitted) -> Covariance:
    return Covariance("classical", identity(1 + fitted.n_terms, fitted.size), fitted.df_resid)


def sandwich(fitted: Fitted, scores: Moments, n_isolated: Floats) -> Covariance:
    """`scores` has the coordinates' moments, weighted by squared residuals that add up to 1."""
    kind = fitted.design.spec.se
    # HC3 divides by 1 - leverage, so it is undefined with a row of leverage 1.
    size = fitted.solution.n if kind == "hc1" else np.where(n_isolated == 0, fitted.df_resid, np.nan)
    return Covariance(kind, size * scores.bordered(np.sqrt(fitted.base_leverage)), fitted.df_resid)


def wald_test(fitted: Fitted, covariance: Covariance) -> tuple[Floats, Floats]:
    """The F statistic of all terms together and its p-value; NaN where their covariance is singular."""
    effects = fitted.effects / fitted.sigma
    if covariance.kind == "classical":
        f_value = (effects**2).sum(axis=0) / fitted.rank
    else:
        matrix = np.nan_to_num(covariance.matrix[1:, 1:], posinf=0).transpose(2, 0, 1)
        matrix[:, range(fitted.n_terms), range(fitted.n_terms)] += fitted.solution.aliased[:-1].T
        variances, axes = np.linalg.eigh(matrix)
        rotated = np.einsum("gja,jg->ga", axes, effects)
        regular = variances[:, 0] > SINGULAR * variances[:, -1]
        f_value = np.where(regular, (rotated**2 / variances).sum(axis=1) / fitted.rank, np.nan)
    f_value[fitted.ss_res == 0] = np.nan
    return f_value, f_tail(f_value, fitted.rank, covariance.df)
