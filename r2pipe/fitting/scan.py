"""Runs the passes over the rows. Each returns one small record per group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np
import polars as pl

from r2pipe.engines.base import Engine
from r2pipe.errors import DataError
from r2pipe.fitting.arrays import Floats, Index, from_lists, identity, nulls, to_lists
from r2pipe.fitting.solve import Basis, Moments
from r2pipe.terms.design import Design

Pairs = list[tuple[int, int]]


@dataclass(frozen=True)
class Scanner:
    """The rows of one job. Once it has `keys`, a group is known by its position among them."""

    engine: Engine
    source: str
    design: Design
    height: int | None = None
    keys: Iterable[pl.Series] = ()
    # Take it that the plain columns hold no NaN or infinity, which spares a test of every value.
    trusting: bool = False

    def run(self, template: str, /, **context: Any) -> pl.DataFrame:
        return self.engine.query(self.render(template, **context))

    def render(self, template: str, /, **context: Any) -> str:
        return self.engine.render(
            f"fit/{template}",
            source=self.source,
            design=self.design,
            k=len(self.design.variables),
            w="w * " if self.design.weight else "",
            trusting=self.trusting,
            **context,
        )

    def count(self) -> int:
        return self.height or int(
            self.engine.value(f"SELECT count(*) AS n FROM ({self.source}) AS every_row")
        )

    def among(self, keys: pl.DataFrame) -> "Scanner":
        return replace(self, keys=keys)

    def take(self, groups: Index) -> "Scanner":
        return replace(self, keys=[key.gather(groups) for key in self.keys])

    def over(
        self, template: str, basis: Basis, known: Mapping[str, Floats] = {}, **context: Any
    ) -> pl.DataFrame:
        """A pass that sums: one row per group in order, of NULLs if the group has no rows."""
        found = self.run_in_basis(template, basis, known, **context)
        return spread_over(found.drop("gid"), found["gid"].to_numpy(), basis.center.shape[1])

    def run_in_basis(
        self,
        template: str,
        basis: Basis,
        known: Mapping[str, Floats],
        *,
        part: Literal["training", "held"] | None = None,
        **context: Any,
    ) -> pl.DataFrame:
        """Run a query on each row in its group's basis.

        `known` has further values or lists that the query reads, like `basis` for each group.
        """
        values = {
            name: to_lists(array) if array.ndim == 2 else pl.Series(array, nan_to_null=True)
            for name, array in known.items()
        }
        return self.run(
            template,
            **self.group_table(basis.center.shape[1], **basis_columns(basis), **values),
            lists={name: len(array) for name, array in known.items() if array.ndim == 2},
            scalars=[name for name, array in known.items() if array.ndim == 1],
            part=part,
            **context,
        )

    def group_table(self, size: int, /, **columns: pl.Series) -> dict[str, Any]:
        """Send the keys of the `size` groups to the engine. Returns what a template needs to join them."""
        keys = {f"group_{key.name}": key for key in self.keys}
        table = pl.DataFrame({**keys, "gid": np.arange(size, dtype=np.int32), **columns})
        return {"groups": self.engine.upload(table), "nullable": [key.has_nulls() for key in keys.values()]}

    def moments(self, groups: Index, basis: Basis, cutoff: Floats | None = None, **part: Any) -> Moments:
        """The moments of the given groups, in their own bases."""
        k = len(self.design.variables)
        known = {} if cutoff is None else {"cutoff": cutoff[groups]}
        found = self.take(groups).over("refine", basis, known, pairs=all_pairs(k), **part)
        return read_moments(found, k, all_pairs(k))


def basis_columns(basis: Basis) -> dict[str, pl.Series]:
    """A basis as the lists that sql/macros.sql unpacks."""
    below_diagonal = np.tril_indices(len(basis.center), -1)
    return {
        "center": to_lists(basis.center),
        "factor": to_lists(basis.factor[below_diagonal]),
        "remainder": to_lists(basis.remainder),
    }


def stored_basis(table: pl.DataFrame, k: int) -> Basis:
    """The reverse of `basis_columns`."""
    factor = identity(k, table.height)
    factor[np.tril_indices(k, -1)] = from_lists(table["factor"], k * (k - 1) // 2)
    return Basis(from_lists(table["center"], k), factor, from_lists(table["remainder"], k))


def spread_over(frame: pl.DataFrame, positions: Index, height: int) -> pl.DataFrame:
    """A taller frame with these rows at these positions, and NULLs elsewhere."""
    source = nulls(height, pl.UInt32)
    return frame.select(pl.all().gather(source.scatter(positions, np.arange(frame.height, dtype=np.uint32))))


def floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy(writable=True)


def require_same_rows(found: Floats, expected: Floats) -> None:
    if not np.array_equal(found, expected):
        raise DataError("The source changed while it was being fitted. Fit again once it is at rest.")


def all_pairs(k: int) -> Pairs:
    return list(combinations_with_replacement(range(k), 2))


def symmetric(values: Floats, k: int, pairs: Pairs) -> Floats:
    """(k, k, groups) from one row of values for each pair. Other entries are 0."""
    matrices = np.zeros((k, k, values.shape[1]))
    rows, columns = zip(*pairs, strict=True)
    matrices[rows, columns] = matrices[columns, rows] = values
    return matrices


def read_moments(found: pl.DataFrame, k: int, pairs: Pairs) -> Moments:
    sums = from_lists(found["sums"], k + len(pairs))
    n = np.nan_to_num(floats(found["n"]))
    weight = floats(found["weight"]) if "weight" in found.columns else n.copy()
    return Moments(n, weight, sums[:k].copy(), symmetric(sums[k:], k, pairs))
