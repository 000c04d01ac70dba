"""Naming groups, finding one by its keys, and ranking them by how much attention they need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from r2pipe.columns import match_column
from r2pipe.errors import UsageError, suggest
from r2pipe.results import Results

Record = dict[str, Any]


@dataclass(frozen=True)
class Group:
    """One group's rows of the result tables."""

    label: str
    summary: Record
    coefficients: list[Record]
    ranges: list[Record]
    findings: list[Record]


class Groups:
    """A group is known by its position in the summary."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._count = len(results.design.keys)
        self._keys = self._positional(results.summary)
        self._fitted_before = np.cumsum((results.summary["fit_status"] == "ok").to_numpy()) - 1
        self.findings = results.findings.with_columns(self._positions(results.findings))

    def _positional(self, table: pl.DataFrame) -> list[pl.Series]:
        return [column.alias(f"g{i}") for i, column in enumerate(table.get_columns()[: self._count])]

    def _positions(self, table: pl.DataFrame) -> pl.Series:
        if not self._keys:
            return pl.zeros(table.height, pl.UInt32, eager=True).alias("r2pipe_group")
        index = pl.DataFrame(self._keys).with_row_index("r2pipe_group")
        keys = pl.DataFrame(self._positional(table))
        return keys.join(index, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")[
            "r2pipe_group"
        ]

    def texts(self) -> list[pl.Series]:
        """Each key column as text."""
        return [
            pl.Series(key.name, map(str, key), pl.String)
            if key.dtype.is_nested() or key.dtype in (pl.Binary, pl.Duration)
            else key.cast(pl.String).fill_null("NULL")
            for key in self._keys
        ]

    def label(self, position: int) -> str:
        pairs = zip(self._results.design.spec.by, self._keys, strict=True)
        return ", ".join(
            f"{name} = {'NULL' if key[position] is None else key[position]}" for name, key in pairs
        )

    def find(self, group: Any) -> int:
        """The position of a group given as {column: key}, a tuple of keys, or one key."""
        by = self._results.design.spec.by
        if isinstance(group, Mapping):
            given = {match_column(name, by) or name: value for name, value in group.items()}
        else:
            given = dict(zip(by, group if isinstance(group, tuple | list) else [group], strict=False))
        if not by or given.keys() != set(by):
            raise UsageError(f"Name a group by {', '.join(by)}." if by else "This model has only one group.")
        matches = np.ones(self._results.summary.height, dtype=bool)
        for name, key, text in zip(by, self._keys, self.texts(), strict=True):
            same = _equals(key, text, given[name])
            if not same.any():
                raise UsageError(
                    f"No group has {name} = {given[name]}. {suggest(str(given[name]), text.head(5000))}"
                )
            matches &= same.to_numpy()
        if not matches.any():
            raise UsageError(f"No group has all of {given}.")
        return int(matches.argmax())

    def per_status(self) -> list[tuple[str, int]]:
        """How many groups have each status, the commonest first."""
        counts = self._results.summary["fit_status"].value_counts()
        return counts.sort("count", "fit_status", descending=True).rows()

    def per_finding(self) -> list[tuple[str, str, int]]:
        """How many groups have each code and severity: warnings first, and then the commonest."""
        counts = self.findings.group_by("code", "severity").agg(n=pl.col("r2pipe_group").n_unique())
        return counts.sort("severity", "n", "code", descending=[True, True, False]).rows()

    def worst_first(self) -> list[int]:
        """Fitted groups with the most warnings, then unfitted ones, then the rest; each by out-of-sample R²."""
        warnings = np.bincount(
            self.findings.filter(severity="warning")["r2pipe_group"], minlength=len(self._fitted_before)
        )
        order = self._results.summary.select(
            pl.arg_sort_by(
                pl.lit(pl.Series(-warnings)),
                pl.col("fit_status") == "ok",
                pl.coalesce("holdout_r2", "loo_r2", "r2"),
                maintain_order=True,
            )
        )
        return order.to_series().to_list()

    def at(self, position: int) -> Group:
        results, design = self._results, self._results.design
        summary = results.summary.row(position, named=True)

        def block(table: pl.DataFrame, rows: int) -> list[Record]:
            ok = summary["fit_status"] == "ok"
            return table.slice(int(self._fitted_before[position]) * rows, rows).to_dicts() if ok else []

        return Group(
            label=self.label(position),
            summary=summary,
            coefficients=block(results.coefficients, len(design.predictors) + design.spec.intercept),
            ranges=block(results.ranges, len(design.ranged)),
            findings=self.findings.filter(r2pipe_group=position).to_dicts(),
        )


def _equals(key: pl.Series, text: pl.Series, value: Any) -> pl.Series:
    if value is None:
        return key.is_null()
    if isinstance(value, str):
        return text == value
    return pl.Series([each == value for each in key])
