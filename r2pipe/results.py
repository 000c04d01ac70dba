"""One run of a regression, as plain data."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl

from r2pipe.keys import key_aliases
from r2pipe.origin import Origin
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.spec import Spec
from r2pipe.terms.design import Design


def new_run_id() -> str:
    # Twelve characters fit inside DuckDB's and Arrow's string headers, which keeps scoring fast.
    return secrets.token_hex(6)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True)
class Location:
    """Where a loaded run is stored. `unhidden` is its origin and spec with the secrets that the log hides."""

    database: Any = field(repr=False)
    name: str
    unhidden: tuple[Origin, Spec] | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Every table is sorted by group, and `scoring` has one row for each row of `summary`."""

    design: Design
    run_id: str
    started_at: datetime
    origin: Origin | None
    summary: pl.DataFrame
    coefficients: pl.DataFrame
    ranges: pl.DataFrame
    findings: pl.DataFrame
    scoring: pl.DataFrame
    effects: pl.DataFrame
    pools: pl.DataFrame
    windows: pl.DataFrame
    level_scoring: pl.DataFrame
    location: Location | None = field(default=None, kw_only=True)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables, by the suffix that each has in the database."""
        return {
            "summary": self.summary,
            "coefficients": self.coefficients,
            "ranges": self.ranges,
            "findings": self.findings,
            "model": self.scoring,
            "effects": self.effects,
            "pools": self.pools,
            "windows": self.windows,
            "level_model": self.level_scoring,
        }

    def positional(self, suffix: str) -> pl.DataFrame:
        """A table with its keys as g0, g1 and so on, so that no other column has given way to one."""
        table, own = self.tables[suffix], list(RESULT_TABLES[suffix].dtypes())
        return table.rename(
            dict(zip(table.columns, [*key_aliases(table.width - len(own)), *own], strict=True))
        )

    @property
    def n_fitted(self) -> int:
        return int((self.summary["fit_status"] == "ok").sum())
