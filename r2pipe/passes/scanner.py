"""Runs a query of sql/ over the rows of one fit."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from r2pipe.engines.base import Engine
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.moments import Basis, Moments
from r2pipe.keys import key_aliases
from r2pipe.passes.records import all_pairs, factor_lists, read_moments, spread_over, to_lists
from r2pipe.passes.wide.batches import Batches
from r2pipe.passes.wide.moving import STREAM, Beside, streaming
from r2pipe.passes.wide.sums import cell_moments
from r2pipe.terms.design import Design, Term

# From this many variables on, NumPy is faster.
WIDE = 14
# A batch of rows has at most this many values, however wide the model is.
BATCH_VALUES = 3_000_000
# A row of this leverage is fitted exactly, whatever its outcome. Leverage is good to about 1e-11.
ISOLATED_ABOVE = 1 - 1e-8


@dataclass(frozen=True)
class Query:
    """A template and its inputs. An array has a value or a list for each group, and is joined to its rows."""

    template: ClassVar[str]


@dataclass(frozen=True)
class InBasis(Query):
    """A query that starts from sql/fit/_coordinates.sql."""


@dataclass(frozen=True)
class Leverages(InBasis):
    """A query that starts from sql/fit/_leverages.sql."""

    scale: Floats
    base_leverage: Floats


@dataclass(frozen=True)
class UsableRows(Query):
    template = "fit/usable_rows"


@dataclass(frozen=True)
class MomentsInBasis(InBasis):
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
    n_rows: float = 0  # Roughly how many these groups have.

    def for_groups(self, groups: pl.DataFrame) -> Self:
        """`groups` has a row for each, with the keys as queries name them."""
        names = key_aliases(len(self.design.keys))
        return replace(self, keys=groups[names] if names else pl.DataFrame(height=groups.height))

    def take(self, groups: Index) -> Self:
        keys = self.keys[groups] if self.keys.width else pl.DataFrame(height=len(groups))
        bounds = {name: each[groups] for name, each in self.bounds.items()}
        return replace(
            self, keys=keys, bounds=bounds, n_rows=self.n_rows * len(groups) / (self.keys.height or 1)
        )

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

    def per_group(self, query: Query, basis: Basis, beside: Beside | None = None) -> pl.DataFrame:
        """The result of a query that groups by `gid`, in the order of `keys`. A group without rows has NULLs."""
        found = self.run(query, basis, beside)
        return spread_over(found.drop("gid"), found["gid"].to_numpy(), self.keys.height)

    def moments(self, groups: Index, basis: Basis) -> Moments:
        return self.take(groups).summed(MomentsInBasis(), basis, len(basis.center))

    def summed(self, query: InBasis, basis: Basis, k: int, cells: int = 1) -> Moments:
        """The result of a query that ends with the `moments_or_rows` macro, one group's cells after another's."""
        if self.is_wide:
            with closing(self.batches(query, basis, k + 3, as_rows=True)) as rows:
                return cell_moments(Batches(rows, self._threads), k, self.keys.height, cells)
        found = self.run(query, basis)
        position = found["gid"].cast(pl.Int64) * cells + (found["cell"] if cells > 1 else 0)
        return Moments.zero(k, self.keys.height * cells).updated(position.to_numpy(), read_moments(found, k))

    def run(self, query: Query, basis: Basis | None = None, beside: Beside | None = None) -> pl.DataFrame:
        with self._prepared(query, basis, beside) as (engine, sql):
            return engine.query(sql)

    def batches(
        self, query: Query, basis: Basis | None, width: int, *, as_rows: bool = False
    ) -> Generator[pl.DataFrame, None, None]:
        """A long result, whose rows have about `width` values."""
        with self._prepared(query, basis, as_rows=as_rows) as (engine, sql):
            # A power of two, since Arrow's buffers grow by doubling.
            yield from engine.batches(sql, 2 ** (BATCH_VALUES // width).bit_length() // 2 or 1)

    @contextmanager
    def usable_rows(self) -> Iterator[Batches]:
        measured = {term.name: name for name, term in measured_columns(self.design).items()}
        dummies = {
            measured[category.dummy(level).name]: (f"category{i}", number)
            for i, category in enumerate(self.design.categories)
            for number, level in enumerate(category.levels)
        }
        with closing(self.batches(UsableRows(), None, len(measured) + 2)) as frames:
            yield Batches(frames, self._threads, dummies)

    @property
    def _threads(self) -> int:
        return self.engine.resources.threads or os.cpu_count() or 1

    @property
    def is_wide(self) -> bool:
        """Whether NumPy beats SQL at what costs terms² a row. Never on a server, whose rows would cross a network."""
        return self.engine.dialect.in_process and len(self.design.variables) >= WIDE

    @contextmanager
    def _prepared(
        self, query: Query, basis: Basis | None, beside: Beside | None = None, *, as_rows: bool = False
    ) -> Iterator[tuple[Engine, str]]:
        """The query's SQL, and the engine to run it on."""
        if not (basis and isinstance(query, InBasis) and self.is_wide):
            # The table of groups is dropped with the scope.
            with self.engine.scope() as engine, engine.tuned_for(self.n_rows, len(self.design.predictors)):
                yield engine, self._render(engine, query, basis, stream=None, as_rows=as_rows)
            return
        # A connection runs one query at a time, so another reads the rows that this one gives.
        with DuckDBEngine.private(self.engine.resources) as reader, self.usable_rows() as rows:
            sql = self._render(reader, query, None, stream=STREAM, as_rows=as_rows)
            scale = query.scale if isinstance(query, Leverages) else np.ones_like(basis.center)
            with streaming(reader, sql, rows, basis, scale, beside):
                yield reader, sql

    def _render(
        self, engine: Engine, query: Query, basis: Basis | None, *, stream: str | None, as_rows: bool
    ) -> str:
        design, k = self.design, len(self.design.variables)
        arrays = {name: value for name, value in vars(query).items() if isinstance(value, np.ndarray)}
        options = {name: value for name, value in vars(query).items() if name not in arrays}
        factor = None
        if basis:
            arrays |= {"center": basis.center, "remainder": basis.remainder}
            factor = basis.factor if isinstance(query, InBasis) else None
        return engine.render(
            query.template,
            source=self.source,
            design=design,
            keys=design.keys,
            measured=measured_columns(design),
            k=k,
            n_terms=k - 1,
            pairs_of=all_pairs,
            w="w * " if design.weight else "",
            condition=self.condition,
            levels=self.levels,
            groups=self._upload_groups(engine, {**self.bounds, **arrays}, factor)
            if self.keys.height
            else None,
            isolated_above=ISOLATED_ABOVE,
            stream=stream,
            as_rows=as_rows,
            **options,
        )

    def _upload_groups(
        self, engine: Engine, arrays: Mapping[str, Floats | pl.Series], factor: Floats | None
    ) -> "GroupTable":
        lists = {
            name: each for name, each in arrays.items() if isinstance(each, np.ndarray) and each.ndim == 2
        }
        scalars = {
            name: pl.Series(each, nan_to_null=True) for name, each in arrays.items() if name not in lists
        }
        if self.levels:
            scalars.pop("base_leverage", None)  # Each level has its own.
        columns = scalars | {name: to_lists(each) for name, each in lists.items()}
        if factor is not None:
            columns["factor"] = factor_lists(factor)
        return GroupTable(
            relation=engine.upload(
                self.keys.with_columns(gid=pl.int_range(pl.len(), dtype=pl.Int32), **columns)
            ),
            nullable=[key.has_nulls() for key in self.keys],
            lists={name: len(each) for name, each in lists.items()},
            scalars=list(scalars),
            has_factor=factor is not None,
        )


@dataclass(frozen=True)
class GroupTable:
    """What a template must know of the table of groups that it joins the rows to."""

    relation: str
    nullable: Sequence[bool]
    lists: Mapping[str, int]
    scalars: Sequence[str]
    has_factor: bool


def measured_columns(design: Design) -> dict[str, Term]:
    """The measured terms by their names in SQL: z for the variables, t for the time, and r for the rest."""
    k = len(design.variables)
    roles = [role for role, _ in design.ranged] + ["reference"] * len(design.references)
    names = (f"z{i}" if i < k else "t" if role == "time" else f"r{i}" for i, role in enumerate(roles))
    return dict(zip(names, design.measured, strict=True))


def require_same_rows(found: Floats, expected: Floats) -> None:
    if not np.array_equal(found, expected):
        raise DataError("The source changed while it was being fitted. Fit again once it is at rest.")
