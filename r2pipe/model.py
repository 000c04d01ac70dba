"""The fitted object."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from r2pipe.engines import connect, dialect_of, is_spark
from r2pipe.engines.dialects import dialect_named
from r2pipe.errors import UsageError, require_extra
from r2pipe.guard import query
from r2pipe.guard.job import Job
from r2pipe.guard.scoring import Scorer
from r2pipe.origin import Origin
from r2pipe.reading import Reading, ReadingOptions
from r2pipe.report import explain, notebook
from r2pipe.results import Results
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, validated
from r2pipe.sources.tables import open_table
from r2pipe.spec import Mode, Spec
from r2pipe.store.ownership import parse_name
from r2pipe.store.predictions import publish_predictions, stage
from r2pipe.store.publish import publish, require_fitted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
        return _score(Scorer(self, on_extrapolation), rows, connection, reading)

    def residuals(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Any:
        """For rows that have the outcome: what `predict` gives, `residual`, `residual_z` and `outside_interval`."""
        return _score(Scorer(self, on_extrapolation, residuals=True), rows, connection, reading)

    def predict_batches(
        self,
        rows: Any,
        on_extrapolation: Mode = "null",
        *,
        residuals: bool = False,
        connection: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[pl.DataFrame]:
        """The rows of `predict` or `residuals` as Polars frames, a part at a time, for a source larger than memory."""
        scorer = Scorer(self, on_extrapolation, residuals=residuals)
        return scorer.batches(Origin(rows, connection, validated(Reading, **reading)))

    def predict_into(
        self, database: Any, rows: str, name: str, on_extrapolation: Mode = "null", *, residuals: bool = False
    ) -> dict[str, int]:
        """Score a table or SELECT inside its database into the table `name`. Returns the rows per status."""
        target = parse_name(name)
        with connect(database, Resources(), write=True, create=False) as engine:
            staged, counts = stage(self, open_table(engine, rows), on_extrapolation, residuals=residuals)
            publish_predictions(staged, target)
        return counts

    def predict_sql(
        self,
        table: str,
        dialect: str = "duckdb",
        on_extrapolation: Mode = "null",
        *,
        name: str | None = None,
        residuals: bool = False,
    ) -> str:
        """The guarded query on `table`, for a view or a dbt model.

        It holds this run's numbers. Given the `name` that the model is stored under, it reads them from
        the database instead, and so follows later runs.
        """
        job = Job(self.design, residuals)
        if name:
            guard, tables = query.Guard.from_now_on(self), query.stored_tables(job, parse_name(name))
        else:
            guard, tables = query.Guard.of(self), query.inline_tables(job, self)
        return query.query_text(job, guard, dialect_named(dialect), table, tables, on_extrapolation)

    def explain(self, group: Any = None) -> str:
        """What the fit supports and what it does not: for one group, or an overview of many.

        A group is given as {"store": 7}, a tuple of keys, or one key.
        """
        return explain.explain(self, group)

    def plot(self, group: Any = None) -> "Figure":
        """One group's plots as a Plotly figure, by default of the group that most needs attention."""
        require_extra("plotly", "report")
        from r2pipe.report.figure import figure_for

        return figure_for(self, group)

    def report(self, path: str | os.PathLike[str], groups: Iterable[Any] = ()) -> None:
        """Write one HTML file that works offline, in which any group opens.

        These `groups` come first, with all their points.
        """
        require_extra("plotly", "report")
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


def _score(scorer: Scorer, rows: Any, connection: Any, reading: ReadingOptions) -> Any:
    origin = Origin(rows, connection, validated(Reading, **reading))
    is_table = isinstance(rows, str) and not origin.is_file
    if is_spark(rows) or (is_table and dialect_of(connection).has_lazy_frames):
        return scorer.lazy_frame(origin)
    return pl.concat(scorer.batches(origin), rechunk=False)
