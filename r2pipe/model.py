"""The fitted object."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

import polars as pl

from r2pipe import scoring
from r2pipe.engines import connect
from r2pipe.origin import Origin
from r2pipe.report.explain import explain
from r2pipe.results import Results
from r2pipe.sources import frames, open_rows
from r2pipe.spec import DEFAULT_LOCK_TIMEOUT, Mode, Reading, ReadingOptions, Resources, Spec, validated
from r2pipe.store.ownership import parse_name, replace_relation
from r2pipe.store.publish import publish, require_fitted

BATCH_ROWS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Model(Results):
    """A regression for every group: `summary`, `coefficients`, `ranges` and `findings` are Polars frames."""

    @classmethod
    def of(cls, results: Results) -> Self:
        return cls(**vars(results))

    @property
    def spec(self) -> Spec:
        return self.design.spec

    def predict(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> pl.DataFrame:
        """Every row in order, with `pred`, its interval, and the guard's `pred_status` and `pred_reason`.

        A row outside the data gets a NULL `pred`. With "flag" it gets a value where one can be computed,
        and with "error" any row that is not `ok` raises ExtrapolationError.
        """
        return pl.concat(self.predict_batches(rows, on_extrapolation, connection=connection, **reading))

    def predict_batches(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[pl.DataFrame]:
        """The rows of `predict`, a part at a time, for a file or table that is larger than memory."""
        if frames.is_frame(rows):
            yield from scoring.score_frames(self, [frames.to_polars(rows)], on_extrapolation)
            return
        origin = Origin(rows, connection, validated(Reading, **reading))
        with open_rows(origin, scoring.needs_of(self.design), Resources(), whole=True) as opened:
            batches = opened.engine.batches(opened.select, BATCH_ROWS)
            yield from scoring.score_frames(self, batches, on_extrapolation)

    def explain(self, group: Any = None) -> str:
        """What the fit supports and what it does not: for one group, or an overview of many.

        A group is given as {"store": 7}, a tuple of keys, or one key.
        """
        return explain(self, group)

    def write(
        self,
        database: Any,
        name: str,
        *,
        keep_runs: int | None = None,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    ) -> None:
        """Publish the results as NAME_summary and so on, in a database given as a path, URL or connection."""
        target = parse_name(name)
        require_fitted(self)
        with connect(database, validated(Resources, lock_timeout=lock_timeout), write=True) as engine:
            publish(engine, target, self, keep_runs=keep_runs)
