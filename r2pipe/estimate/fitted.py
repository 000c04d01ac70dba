"""A least-squares fit of many groups: its coefficients, and the quantities that every later step reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from r2pipe.estimate.arrays import Floats, Index, t_quantile, times
from r2pipe.estimate.solve import Solution
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class Fitted:
    design: Design
    solution: Solution
    # With absorb, the solution is within levels. Then these are the fit without them, and how many there are.
    without_effects: "Fitted | None" = None
    n_levels: Floats | None = None

    def take(self, groups: Index) -> Self:
        return replace(
            self,
            solution=self.solution.take(groups),
            without_effects=self.without_effects and self.without_effects.take(groups),
            n_levels=None if self.n_levels is None else self.n_levels[groups],
        )

    @property
    def n_terms(self) -> int:
        return len(self.solution.center) - 1

    @property
    def size(self) -> int:
        return self.solution.n.size

    @cached_property
    def scale(self) -> Floats:
        return self.solution.scale

    @cached_property
    def rank(self) -> Floats:
        return self.solution.rank

    @cached_property
    def n_coefficients(self) -> Floats:
        return self.rank + (self.design.spec.intercept if self.n_levels is None else self.n_levels)

    @cached_property
    def df_resid(self) -> Floats:
        return self.solution.n - self.n_coefficients

    @property
    def ss_res(self) -> Floats:
        ss_res: Floats = self.solution.pivots[-1]
        return ss_res

    @cached_property
    def sigma(self) -> Floats:
        return np.sqrt(self.ss_res / self.df_resid)

    @cached_property
    def t_critical(self) -> Floats:
        return t_quantile(self.df_resid, self.design.spec.level)

    @cached_property
    def base_leverage(self) -> Floats:
        """The leverage of a row at the mean, which is what the intercept adds to every row's."""
        return self.design.spec.intercept / self.solution.weight

    @property
    def constant(self) -> Floats:
        """The unit-length coordinate that every row shares. Rows within absorbed levels have none."""
        return np.sqrt(self.base_leverage) * self.design.has_intercept

    @cached_property
    def loadings(self) -> Floats:
        """(k, groups): the outcome as a combination of u, which is the last row of the factor's inverse."""
        factor = self.solution.factor
        loadings: Floats = np.ones_like(factor[0])
        for j in reversed(range(len(factor) - 1)):
            loadings[j] = -(loadings[j + 1 :] * factor[j + 1 :, j]).sum(axis=0)
        return loadings

    @cached_property
    def outcome_offset(self) -> Floats:
        """The outcome's mean less its center."""
        offset: Floats = (self.loadings * self.solution.remainder).sum(axis=0)
        return offset

    @cached_property
    def effects(self) -> Floats:
        """(terms, groups): the coefficients of the unit-length coordinates."""
        effects: Floats = self.loadings[:-1] * np.sqrt(self.solution.pivots[:-1])
        return effects

    @cached_property
    def ss_model(self) -> Floats:
        # Summed rather than subtracted from SS_tot, so that an R² near 0 keeps its digits.
        ss_model: Floats = (self.effects**2).sum(axis=0)
        return ss_model

    @cached_property
    def ss_between(self) -> Floats:
        """The part of SS_tot that lies between absorbed levels."""
        if self.without_effects is None:
            return np.zeros(self.size)
        return np.maximum(self.without_effects.ss_tot - self.ss_model - self.ss_res, 0)

    @property
    def ss_tot(self) -> Floats:
        return self.ss_between + self.ss_model + self.ss_res

    @property
    def r2(self) -> Floats:
        return (self.ss_between + self.ss_model) / self.ss_tot

    @cached_property
    def _origin(self) -> Floats:
        """(k, groups): the coordinates of the point at which every variable is 0."""
        return -times(self.solution.factor, self.solution.center) - self.solution.remainder

    @cached_property
    def coefficients(self) -> Floats:
        """(1 + terms, groups): the intercept, which is 0 in a model without one, and then the slopes."""
        return np.vstack([-self._origin[-1], -self.solution.factor[-1, :-1]]) + 0.0

    @cached_property
    def sensitivity(self) -> Floats:
        """(1 + terms, 1 + terms, groups): each coefficient as a combination of the unit-length coordinates."""
        sensitivity = np.zeros((1 + self.n_terms, 1 + self.n_terms, self.size))
        sensitivity[0, 0] = np.sqrt(self.base_leverage)
        sensitivity[0, 1:] = self._origin[:-1]
        sensitivity[1:, 1:] = self.solution.factor[:-1, :-1].swapaxes(0, 1)
        sensitivity[:, 1:] *= self.scale[:-1]
        return sensitivity

    @cached_property
    def direction(self) -> Floats:
        """The effects at unit length. A flat fit has none, so any direction serves to look for a curve."""
        direction = np.where(self.ss_model > 0, self.effects, ~self.solution.aliased[:-1])
        unit: Floats = direction / np.sqrt((direction**2).sum(axis=0))
        return unit
