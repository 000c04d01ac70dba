"""One run of a regression, as plain data."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from r2pipe.origin import Origin
from r2pipe.terms.design import Design


def new_run_id() -> str:
    # Twelve characters fit inside DuckDB's and Arrow's string headers, which keeps scoring fast.
    return secrets.token_hex(6)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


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

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables, by the suffix that each has in the database."""
        return {
            "summary": self.summary,
            "coefficients": self.coefficients,
            "ranges": self.ranges,
            "findings": self.findings,
            "model": self.scoring,
        }

    @property
    def n_fitted(self) -> int:
        return int((self.summary["fit_status"] == "ok").sum())
