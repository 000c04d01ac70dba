"""Runs the scoring query: where the rows are, or on frames a batch at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from r2pipe.columns import Use
from r2pipe.engines.base import BATCH_ROWS, Engine, with_printable_dates
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import EngineError, ExtrapolationError
from r2pipe.guard.job import Job
from r2pipe.guard.query import Guard, mode_literal, scoring_query
from r2pipe.origin import Origin
from r2pipe.reading import Reading
from r2pipe.results import Results
from r2pipe.settings import Resources
from r2pipe.sources import frames, open_rows
from r2pipe.sources.dates import with_dates
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import label_use

# A file that is being scored spills to disk beyond this.
FILE_MEMORY = Resources(memory_limit="500MB")
# Scoring a file in batches of this many values takes about 550 MB.
BATCH_VALUES = 4_000_000
# Rows are put back in order a run at a time if their runs are this long on average.
SHORTEST_RUN = 1000
_REFUSAL = "r2pipe refused a row"


class Scorer:
    """Scores rows with one run's results."""

    def __init__(self, results: Results, mode: str, *, residuals: bool = False) -> None:
        self._results = results
        self._job = Job(results.design, residuals)
        self._guard = Guard.of(results)
        self._mode = mode_literal(mode)

    def query(self, rows: Rows) -> str:
        """The query that scores rows where they are, with the model sent to them."""
        return self._query(rows, self._upload(rows.engine), "input_row.*")

    def lazy_frame(self, origin: Origin) -> object:
        """The scored rows as a frame of their own engine, which has not run yet."""
        with open_rows(origin, self._job.needs, Resources()) as rows:
            return rows.engine.frame(self.query(rows))

    def batches(self, origin: Origin) -> Iterator[pl.DataFrame]:
        """The scored rows, a part at a time."""
        if frames.is_frame(origin.source):
            by_index = any(column.name == "index" for column in self._job.required)
            frame = frames.with_named_index(origin.source) if by_index else origin.source
            yield from self.frames([frames.to_polars(frame)], origin.reading)
            return
        needs, resources = (
            (self._file_needs, FILE_MEMORY) if origin.is_file else (self._job.needs, Resources())
        )
        with open_rows(origin, needs, resources, whole=True) as rows:
            in_process = rows.engine.dialect.in_process
            # A row's lags may be anywhere among the rows, so these cannot be scored a batch at a time.
            if in_process and not self._job.has_lags:
                yield from map(with_printable_dates, self.frames(self._read(rows)))
                return
            query = self._ordered_query(rows) if in_process else self.query(rows)
            with refusals():
                yield from map(with_printable_dates, rows.engine.batches(query, BATCH_ROWS))

    def frames(
        self, batches: Iterable[pl.DataFrame], reading: Reading | None = None
    ) -> Iterator[pl.DataFrame]:
        """Each frame with the predictions beside it. Only the needed columns go through the engine.

        With `reading`, text is read as dates where the model was fitted on dates.
        """
        with DuckDBEngine.private() as shared:
            tables = self._upload(shared)
            for frame in batches:
                uses, position = self._job.needs(frame.columns), Engine.temporary_name()
                with shared.scope() as engine, refusals():
                    rows = frames.open_frame(engine, frame[list(uses)].with_row_index(position))
                    rows = with_dates(rows, uses, reading) if reading else rows
                    query = self._query(rows, tables, f"input_row.{position}")
                    # A constant column costs nothing in Polars.
                    scored = engine.query(f"SELECT * EXCLUDE (pred_run_id) FROM ({query})")
                positions = scored.drop_in_place(position).to_numpy()
                scored = _in_order(scored, positions).with_columns(pred_run_id=pl.lit(self._results.run_id))
                yield frame.hstack(scored[self._job.outputs])

    def _file_needs(self, names: Sequence[str]) -> dict[str, Use]:
        """A file's text is tidied, except where the fitted labels that it must match were not."""
        uses, found, design = self._job.needs(names), self._job.find(names), self._job.design
        fitted = [(key.column, self._results.scoring[:, i]) for i, key in enumerate(design.keys)]
        for category in design.categories:
            fitted.append((category.columns[0], pl.Series([level.label for level in category.levels])))
        if design.absorb:
            fitted.append((design.absorb.columns[0], self._results.level_scoring[:, len(design.keys)]))
        for column, labels in fitted:
            if uses[found[column]] == "text":
                uses[found[column]] = label_use(labels)
        return uses

    def _ordered_query(self, rows: Rows) -> str:
        position = Engine.temporary_name()
        numbered = replace(
            rows, relation=f"(SELECT row_number() OVER () AS {position}, * FROM {rows.relation})"
        )
        return f"SELECT * EXCLUDE ({position}) FROM ({self.query(numbered)}) ORDER BY {position}"

    def _upload(self, engine: Engine) -> dict[str, str]:
        return {suffix: engine.upload(self._results.tables[suffix]) for suffix in self._job.tables}

    def _query(self, rows: Rows, tables: Mapping[str, str], passed: str) -> str:
        return scoring_query(
            self._job,
            self._guard,
            rows.engine.dialect,
            relation=rows.relation,
            tables=tables,
            mode=self._mode,
            found=self._job.check(rows.types),
            passed=passed,
        )

    def _read(self, rows: Rows) -> Iterator[pl.DataFrame]:
        """The rows in order. Each batch plans the query and indexes the model again, so they are large."""
        width = len(rows.types) + len(self._job.outputs)
        size = max(BATCH_VALUES // width, 2 * self._results.scoring.height)
        parts = rows.engine.batches(rows.select, size)
        batch = next(parts)
        for part in parts:  # DuckDB ends a part at every row group.
            if batch.height + part.height > size:
                yield batch
                batch = part
            else:
                batch = batch.vstack(part)
        yield batch


@contextmanager
def refusals() -> Iterator[None]:
    """Turns the error that the query raises for a refused row into an ExtrapolationError."""
    try:
        yield
    except EngineError as error:
        if _REFUSAL not in str(error):
            raise
        raise ExtrapolationError("Refused a row" + str(error).partition(_REFUSAL)[2]) from None


def _in_order(frame: pl.DataFrame, positions: NDArray[np.uint32]) -> pl.DataFrame:
    """A join keeps no order, but it mostly keeps long runs of rows, and those move without copying."""
    starts = np.flatnonzero(np.r_[True, positions[1:] != positions[:-1] + 1])
    if len(starts) * SHORTEST_RUN > len(positions):
        source = np.empty_like(positions)
        source[positions] = np.arange(len(positions), dtype=positions.dtype)
        return frame[source]
    runs = sorted(zip(positions[starts], starts, [*starts[1:], len(positions)], strict=True))
    return pl.concat([frame[start:end] for _, start, end in runs], rechunk=False)
