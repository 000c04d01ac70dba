"""The fitted object."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from r2pipe.engines import connect, dialect_of, is_spark
from r2pipe.engines.base import BATCH_ROWS
from r2pipe.errors import UsageError, require_extra
from r2pipe.guard import scoring
from r2pipe.origin import Origin
from r2pipe.reading import Reading, ReadingOptions
from r2pipe.report import explain, notebook
from r2pipe.results import Results
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, validated
from r2pipe.sources import frames, open_rows
from r2pipe.sources.tables import open_table
from r2pipe.spec import Mode, Spec
from r2pipe.store.ownership import parse_name
from r2pipe.store.predictions import publish_predictions, stage
from r2pipe.store.publish import publish, require_fitted
from r2pipe.store.runs import public

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A file that is being scored spills to disk beyond this.
FILE_MEMORY = Resources(memory_limit="500MB")


@dataclass(frozen=True, eq=False, repr=False)
class Model(Results):
    """A regression for every group: `summary`, `coefficients`, `ranges` and `findings` are Polars frames."""

    @classmethod
    def of(cls, results: Results) -> Self:
        return cls(**vars(results))

    @property
    def spec(self) -> Spec:
        return self.design.spec

    def __repr__(self) -> str:
        return f"<r2pipe.Model {explain.title(self.design)}: {explain.headline(self)}>"

    def _repr_html_(self) -> str:
        return notebook.as_html(self)

    def predict(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Any:
        """Every row in order, with `pred`, its interval, and the guard's `pred_status` and `pred_reason`.

        A row outside the data gets a NULL `pred`. With "flag" it gets a value where one can be computed,
        and with "error" any row that is not `ok` raises ExtrapolationError. The result is a Polars frame,
        or for rows in Spark a Spark frame.
        """
        origin = Origin(rows, connection)
        in_spark = isinstance(rows, str) and not origin.is_file and dialect_of(connection) == "spark"
        if is_spark(rows) or in_spark:
            with open_rows(origin, scoring.needs_of(self.design), Resources()) as opened:
                return opened.engine.frame(scoring.query_in_engine(self, opened, on_extrapolation))  # type: ignore[attr-defined]
        return pl.concat(
            self.predict_batches(rows, on_extrapolation, connection=connection, **reading), rechunk=False
        )

    def predict_batches(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[pl.DataFrame]:
        """The rows of `predict` as Polars frames, a part at a time, for a source larger than memory."""
        origin = Origin(rows, connection, validated(Reading, **reading))
        if frames.is_frame(rows):
            yield from scoring.score_frames(self, [frames.to_polars(rows)], on_extrapolation)
            return
        resources = FILE_MEMORY if origin.is_file else Resources()
        with open_rows(origin, scoring.needs_of(self.design), resources, whole=True) as opened:
            engine = opened.engine
            if engine.dialect == "duckdb":
                yield from scoring.score_frames(self, scoring.batches(self, opened), on_extrapolation)
            else:
                with scoring.refusals():
                    yield from engine.batches(
                        scoring.query_in_engine(self, opened, on_extrapolation), BATCH_ROWS
                    )

    def predict_into(
        self, database: Any, rows: str, name: str, on_extrapolation: Mode = "null"
    ) -> dict[str, int]:
        """Score a table or SELECT inside its database into the table `name`. Returns the rows per status."""
        target = parse_name(name)
        with connect(database, Resources(), write=True, create=False) as engine:
            staged, counts = stage(self, open_table(engine, rows), on_extrapolation)
            publish_predictions(staged, target)
        return counts

    def predict_sql(
        self, table: str, dialect: str = "duckdb", on_extrapolation: Mode = "null", *, name: str | None = None
    ) -> str:
        """The guarded query on `table`, for a view or a dbt model.

        It holds this run's numbers. Given the `name` that the model is stored under, it reads them from
        the database instead, and so follows later runs.
        """
        if name:
            guard, model = scoring.Guard.of_any_run(self.design), public(parse_name(name), "model").sql
        else:
            guard, model = scoring.Guard.of(self), scoring.inline_model(self)
        return scoring.query_text(self.design, guard, table, model, dialect, on_extrapolation)

    def explain(self, group: Any = None) -> str:
        """What the fit supports and what it does not: for one group, or an overview of many.

        A group is given as {"store": 7}, a tuple of keys, or one key.
        """
        return explain.explain(self, group)

    def plot(self, group: Any = None) -> "Figure":
        """One group's fit and residuals, by default of the group that most needs attention."""
        require_extra("matplotlib", "report")
        from r2pipe.report.page import figure_for

        return figure_for(self, group)

    def report(self, path: str | os.PathLike[str], groups: Iterable[Any] = ()) -> None:
        """Write one HTML file that works offline. It details the worst groups, and these `groups`."""
        require_extra("matplotlib", "report")
        from r2pipe.report.page import write_page

        write_page(self, Path(path), groups)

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
        if keep_runs is not None and keep_runs < 1:
            raise UsageError("keep_runs must be at least 1.")
        require_fitted(self)
        with connect(database, validated(Resources, lock_timeout=lock_timeout), write=True) as engine:
            publish(engine, target, self, keep_runs=keep_runs)
