"""Runs the passes over the rows. Each returns one small record per group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.design import Design
from r2pipe.engines.base import Engine
from r2pipe.errors import DataError
from r2pipe.fitting import limits
from r2pipe.fitting.arrays import Floats, Index, from_lists, identity, to_lists
from r2pipe.fitting.solve import Basis, Extent, Moments

SAMPLE_ROWS = 8192
# With fewer groups than this share of the sample, and few terms, memory is no concern.
CROWDED_SAMPLE = 0.25
MANY_TERMS = 10

Pairs = list[tuple[int, int]]


@dataclass
class Totals:
    """What the first pass knows of each group, in the order of `keys`."""

    keys: pl.DataFrame
    n_dropped: Floats
    shift: Floats  # (k)
    moments: Moments
    low: Floats  # (measured terms, groups)
    high: Floats
    min_weight: Floats
    log_weight: Floats

    def extent(self, design: Design) -> Extent:
        precision = np.array([[term.precision] for term in design.variables])
        return Extent(self.low[: len(precision)], self.high[: len(precision)], precision)


@dataclass(frozen=True)
class Scanner:
    """The rows of one job. Once it has `keys`, a group is known by its position among them."""

    engine: Engine
    source: str
    design: Design
    keys: Iterable[pl.Series] = ()

    def run(self, template: str, /, **context: Any) -> pl.DataFrame:
        return self.engine.query(self._render(template, **context))

    def _render(self, template: str, /, **context: Any) -> str:
        design = self.design
        shared = {"k": len(design.variables), "w": "w * " if design.weight else ""}
        return self.engine.render(f"fit/{template}", source=self.source, design=design, **shared, **context)

    def among(self, keys: pl.DataFrame) -> "Scanner":
        return replace(self, keys=keys)

    def first_query(self) -> tuple[str, Floats]:
        """The first pass as SQL, and the shift that it sums around."""
        shift = self._shift()
        return self._render("moments", shift=shift.tolist(), pairs=_nonzero_pairs(self.design)), shift

    def first_pass(self) -> Totals:
        progress.announce("Summing each group")
        design, k = self.design, len(self.design.variables)
        sql, shift = self.first_query()
        found = self.engine.query(sql)
        if design.weight and (lightest := found["min_weight"].fill_nan(None).min()) and lightest < 0:  # type: ignore[operator]
            raise DataError(
                f'The weight "{design.weight.name}" has a negative value ({lightest!s}). '
                "Correct it, or leave those rows out with where."
            )
        limits.check_groups(design, found.height)

        keys = [f"g{i}" for i in range(len(design.keys))]
        groups = _one_row_per_group(found, keys)
        n = groups["n"].to_numpy()
        measured = len(design.measured)
        return Totals(
            keys=groups.select(keys) if keys else pl.DataFrame(height=groups.height),
            n_dropped=groups["n_dropped"].to_numpy(),
            shift=shift,
            moments=_moments(groups, k, _nonzero_pairs(design)),
            low=from_lists(groups["low"], measured),
            high=from_lists(groups["high"], measured),
            min_weight=floats(groups["min_weight"]) if design.weight else np.ones(n.size),
            log_weight=floats(groups["log_weight"]) if design.weight else np.zeros(n.size),
        )

    def _shift(self) -> Floats:
        design = self.design
        *medians, groups, rows = self.run("sample", rows=SAMPLE_ROWS).row(0)
        crowded = groups > CROWDED_SAMPLE * rows or len(medians) > MANY_TERMS
        if design.keys and rows == SAMPLE_ROWS and crowded:
            limits.check_groups(design, self.run("count_groups").item())
        shift = np.nan_to_num(np.array(medians, dtype=np.float64), posinf=0, neginf=0)
        return shift if design.spec.intercept else np.zeros_like(shift)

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
        groups: Index | None = None,
        part: Literal["training", "held"] | None = None,
        **context: Any,
    ) -> pl.DataFrame:
        """Run a query on each row in its group's basis.

        `basis` and `known` (further values or lists that the query reads) cover `groups`, by default all.
        """
        keys = [key if groups is None else key.gather(groups) for key in self.keys]
        gid = pl.int_range(basis.center.shape[1], dtype=pl.Int32, eager=True).alias("gid")
        values = {
            name: to_lists(array) if array.ndim == 2 else pl.Series(array, nan_to_null=True)
            for name, array in known.items()
        }
        table = pl.DataFrame(
            {**{key.name: key for key in keys}, "gid": gid, **basis_columns(basis), **values}
        )
        return self.run(
            template,
            groups=self.engine.upload(table),
            nullable=[key.has_nulls() for key in keys],
            lists={name: len(array) for name, array in known.items() if array.ndim == 2},
            scalars=[name for name, array in known.items() if array.ndim == 1],
            part=part,
            **context,
        )

    def moments(self, groups: Index, basis: Basis, cutoff: Floats | None = None, **part: Any) -> Moments:
        """The moments of the given groups, in their own bases."""
        k = len(self.design.variables)
        known = {} if cutoff is None else {"cutoff": cutoff[groups]}
        return _moments(
            self.over("refine", basis, known, groups=groups, pairs=all_pairs(k), **part), k, all_pairs(k)
        )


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
    source = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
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


def _nonzero_pairs(design: Design) -> Pairs:
    """No row has two levels of one category, so the products of their dummies need no summing."""
    category = [term.columns if term.form == "dummy" else i for i, term in enumerate(design.variables)]
    return [(i, j) for i, j in all_pairs(len(category)) if i == j or category[i] != category[j]]


def _moments(found: pl.DataFrame, k: int, pairs: Pairs) -> Moments:
    sums = from_lists(found["sums"], k + len(pairs))
    n = floats(found["n"].fill_null(0))
    weight = floats(found["weight"]) if "weight" in found.columns else n.copy()
    return Moments(n, weight, sums[:k].copy(), symmetric(sums[k:], k, pairs))


def _one_row_per_group(found: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Fold each group's count of unusable rows into its usable row, and sort the groups."""
    usable, n = pl.col("usable"), pl.col("n")
    if found["usable"].all():
        groups = found.with_columns(n_dropped=pl.lit(0, pl.Int64))
    else:
        dropped = n.filter(~usable).sum()
        groups = (
            found.with_columns(n_dropped=dropped.over(keys) if keys else dropped)
            .filter(usable | (pl.len().over(keys) if keys else pl.len()).eq(1))
            .with_columns(n=n * usable)
        )
    return groups.sort(keys, nulls_last=True) if keys else groups
