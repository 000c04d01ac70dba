"""Runs a query of sql/ over the rows of one fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from r2pipe.engines.base import Engine
from r2pipe.errors import DataError
from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.moments import Basis, Moments
from r2pipe.keys import key_aliases
from r2pipe.passes.records import all_pairs, basis_columns, read_moments, spread_over, to_lists
from r2pipe.terms.design import Design, Term


@dataclass(frozen=True)
class Query:
    """A template and its inputs. An array has a value or a list for each group, and is joined to its rows."""

    template: ClassVar[str]


@dataclass(frozen=True)
class Leverages(Query):
    """A query that starts from sql/fit/_leverages.sql."""

    scale: Floats
    base_leverage: Floats


@dataclass(frozen=True)
class MomentsInBasis(Query):
    template = "fit/refine"


@dataclass(frozen=True)
class AbsorbedLevels:
    """A row for each group and level, with the columns that sql/fit/_coordinates.sql measures rows from."""

    table: pl.DataFrame
    relation: str


@dataclass(frozen=True)
class Scanner:
    """`source` gives the same rows each time. Once there are `keys`, a group is known by its position."""

    engine: Engine
    source: str
    design: Design
    keys: pl.DataFrame = field(default_factory=pl.DataFrame)
    # Only the rows that meet this are read. It may use the columns of `observations`, and the `bounds`.
    condition: str = "true"
    bounds: Mapping[str, Floats | pl.Series] = field(default_factory=dict)
    levels: AbsorbedLevels | None = None

    def for_groups(self, groups: pl.DataFrame) -> Self:
        """`groups` has a row for each, with the keys as queries name them."""
        names = key_aliases(len(self.design.keys))
        return replace(self, keys=groups[names] if names else pl.DataFrame(height=groups.height))

    def take(self, groups: Index) -> Self:
        keys = self.keys[groups] if self.keys.width else pl.DataFrame(height=len(groups))
        return replace(self, keys=keys, bounds={name: each[groups] for name, each in self.bounds.items()})

    def where(self, condition: str, **bounds: Floats | pl.Series) -> Self:
        return replace(self, condition=condition, bounds=bounds)

    def also_where(self, condition: str, **bounds: Floats | pl.Series) -> Self:
        return replace(
            self, condition=f"({self.condition}) AND {condition}", bounds={**self.bounds, **bounds}
        )

    def with_levels(self, table: pl.DataFrame) -> Self:
        """A scanner that measures each row from its absorbed level's mean, and skips rows of other levels."""
        if "mean_time" not in table.columns:  # Scoring has no use for it, so it is not stored.
            table = table.with_columns(mean_time=pl.lit(None, pl.Float64))
        return replace(self, levels=AbsorbedLevels(table, self.engine.upload(table)))

    def per_group(self, query: Query, basis: Basis) -> pl.DataFrame:
        """The result of a query that groups by `gid`, in the order of `keys`. A group without rows has NULLs."""
        found = self.run(query, basis)
        return spread_over(found.drop("gid"), found["gid"].to_numpy(), self.keys.height)

    def moments(self, groups: Index, basis: Basis) -> Moments:
        return read_moments(self.take(groups).per_group(MomentsInBasis(), basis), len(basis.center))

    def run(self, query: Query, basis: Basis | None = None) -> pl.DataFrame:
        return self.engine.query(self.render(query, basis))

    def render(self, query: Query, basis: Basis | None = None) -> str:
        """With a basis, the query can read each row's coordinates in it."""
        design, k = self.design, len(self.design.variables)
        arrays = {name: value for name, value in vars(query).items() if isinstance(value, np.ndarray)}
        options = {name: value for name, value in vars(query).items() if name not in arrays}
        return self.engine.render(
            query.template,
            source=self.source,
            design=design,
            keys=design.keys,
            measured=_measured_columns(design),
            k=k,
            n_terms=k - 1,
            pairs_of=all_pairs,
            w="w * " if design.weight else "",
            condition=self.condition,
            levels=self.levels,
            groups=self._upload_groups(basis, {**self.bounds, **arrays}) if self.keys.height else None,
            **options,
        )

    def _upload_groups(self, basis: Basis | None, arrays: Mapping[str, Floats | pl.Series]) -> "GroupTable":
        lists = {
            name: each for name, each in arrays.items() if isinstance(each, np.ndarray) and each.ndim == 2
        }
        scalars = {
            name: pl.Series(each, nan_to_null=True) for name, each in arrays.items() if name not in lists
        }
        if self.levels:
            scalars.pop("base_leverage", None)  # Each level has its own.
        columns = (
            (basis_columns(basis) if basis else {})
            | scalars
            | {name: to_lists(each) for name, each in lists.items()}
        )
        return GroupTable(
            relation=self.engine.upload(
                self.keys.with_columns(gid=pl.int_range(pl.len(), dtype=pl.Int32), **columns)
            ),
            nullable=[key.has_nulls() for key in self.keys],
            lists={name: len(each) for name, each in lists.items()},
            scalars=list(scalars),
        )


@dataclass(frozen=True)
class GroupTable:
    """What a template must know of the table of groups that it joins the rows to."""

    relation: str
    nullable: Sequence[bool]
    lists: Mapping[str, int]
    scalars: Sequence[str]


def _measured_columns(design: Design) -> dict[str, Term]:
    """The measured terms by their names in SQL: z for the variables, t for the time, and r for the rest."""
    k = len(design.variables)
    roles = [role for role, _ in design.ranged] + ["reference"] * len(design.references)
    names = (f"z{i}" if i < k else "t" if role == "time" else f"r{i}" for i, role in enumerate(roles))
    return dict(zip(names, design.measured, strict=True))


def require_same_rows(found: Floats, expected: Floats) -> None:
    if not np.array_equal(found, expected):
        raise DataError("The source changed while it was being fitted. Fit again once it is at rest.")
