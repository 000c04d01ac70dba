"""Scores new rows with the one guarded query in sql/score/predict.sql."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from r2pipe.columns import TYPE_PATTERNS, Kind, Needs, Use, comparable_kinds, find_column, fold, kind_of
from r2pipe.engines.base import Engine
from r2pipe.engines.dialects import DIALECTS, table_name, translate
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import EngineError, ExtrapolationError, UsageError, suggest
from r2pipe.passes.records import from_lists
from r2pipe.results import Results
from r2pipe.sources import frames
from r2pipe.sources.rows import Rows
from r2pipe.spec import Mode
from r2pipe.templates import quote_text, render
from r2pipe.terms.design import Column, Design

# Scoring a file in batches of this many values takes about 550 MB.
BATCH_VALUES = 4_000_000
# Rows are put back in order a run at a time if their runs are this long on average.
SHORTEST_RUN = 1000
_REFUSAL = "r2pipe refused a row"
_KIND_NAMES: dict[Kind, str] = {
    "integer": "numbers", "number": "numbers", "boolean": "booleans", "date": "dates", "timestamp": "times",
    "text": "text",
}  # fmt: skip


@dataclass(frozen=True)
class Guard:
    """The parts of the guard that a model needs. The query leaves out the rest, to be short and quick."""

    nullable: Sequence[bool]
    aliased: Sequence[int]
    lone_rows: int
    run_id: str | None

    @classmethod
    def of(cls, results: Results) -> Self:
        table, design = results.scoring, results.design
        scale = from_lists(table["scale"].drop_nulls(), len(design.variables))
        return cls(
            nullable=[table[f"g{i}"].has_nulls() for i in range(len(design.keys))],
            aliased=np.flatnonzero((scale[:-1] == 0).any(axis=1)).tolist(),
            lone_rows=table.select(pl.col("lone").list.len().max()).item() or 0,
            run_id=results.run_id,
        )

    @classmethod
    def of_any_run(cls, design: Design) -> Self:
        """The whole guard: its query suits every run of this design, and fails for any other."""
        terms = len(design.predictors)
        return cls([True] * len(design.keys), range(terms), lone_rows=terms + 1, run_id=None)


def output_columns(design: Design) -> list[str]:
    original = ["pred_original", "pred_original_low", "pred_original_high"] * (design.outcome.form == "log")
    return [
        "pred",
        "pred_low",
        "pred_high",
        *original,
        "pred_status",
        "pred_reason",
        "pred_leverage",
        "pred_run_id",
    ]


def mode_literal(mode: str) -> str:
    if mode not in get_args(Mode):
        raise UsageError(f'on_extrapolation cannot be "{mode}". {suggest(str(mode), get_args(Mode))}')
    return quote_text(mode)


def scoring_query(
    design: Design,
    guard: Guard,
    relation: str,
    model: str,
    mode: str,
    dialect: str,
    *,
    spelled: Mapping[str, str] = {},
    carried: str | None = None,
) -> str:
    """The query, in DuckDB's dialect. `relation`, `model` and `mode` are SQL.

    It returns the `carried` column of the new rows, by default all. With one, pred_run_id is left
    to the caller, for whom a constant costs nothing.
    """
    return render(
        "score/predict",
        design=design,
        k=len(design.variables),
        guard=guard,
        relation=relation,
        model=model,
        mode=mode,
        dialect=dialect,
        spelled=spelled,
        carried=carried,
        outputs=output_columns(design),
        type_checks=[
            (
                column,
                f"^({'|'.join(TYPE_PATTERNS[kind] for kind in unsuitable)})$",
                f"r2pipe: {_mismatch(column)}",
            )
            for column in design.scoring_columns
            if (unsuitable := _unsuitable_kinds(column))
        ],
    )


def _unsuitable_kinds(column: Column) -> list[Kind]:
    return (
        [] if column.kind == "other" else [k for k in TYPE_PATTERNS if k not in comparable_kinds(column.kind)]
    )


def _mismatch(column: Column) -> str:
    return (
        f'"{column.name}" held {_KIND_NAMES[column.kind]} when the model was fitted, and has another type '
        f"in the new rows. Cast it to {column.type}."
    )


def needs_of(design: Design) -> Needs:
    """A file's columns are read as the types that the model was fitted on, so that its keys match."""
    labels = {key.column for key in design.keys} | {category.column for category in design.categories}

    def use(column: Column) -> Use:
        if column.kind in ("date", "timestamp"):
            return "date"
        if column.kind == "integer":
            return "integer" if column in labels else "number"
        return "text" if column.kind == "other" else column.kind

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        if taken := {fold(name) for name in columns}.intersection(output_columns(design)):
            raise UsageError(f'The new rows already have a column "{min(taken)}". Rename it first.')
        return {find_column(column.name, columns): use(column) for column in design.scoring_columns}

    return uses


def query_for(results: Results, rows: Rows, model: str, mode: str, carried: str | None = None) -> str:
    """The query for rows whose columns are known, and so can be checked before it runs."""
    spelled = {
        column.name: find_column(column.name, list(rows.types)) for column in results.design.scoring_columns
    }
    for column in results.design.scoring_columns:
        if kind_of(rows.types[spelled[column.name]]) in _unsuitable_kinds(column):
            raise UsageError(_mismatch(column))
    return scoring_query(
        results.design,
        Guard.of(results),
        rows.relation,
        model,
        mode_literal(mode),
        rows.engine.dialect,
        spelled=spelled,
        carried=carried,
    )


def query_in_engine(results: Results, rows: Rows, mode: str) -> str:
    """The query that scores rows where they are, with the model sent to them."""
    return query_for(results, rows, rows.engine.upload(results.scoring), mode)


def query_text(design: Design, guard: Guard, table: str, model: str, dialect: str, mode: str) -> str:
    """The query in a dialect, for a table whose columns are not known yet."""
    if dialect not in DIALECTS:
        raise UsageError(f'dialect cannot be "{dialect}". {suggest(str(dialect), DIALECTS)}')
    relation = table_name(table, dialect).sql("duckdb", identify=True)
    return translate(scoring_query(design, guard, relation, model, mode_literal(mode), dialect), dialect)


def inline_model(results: Results) -> str:
    types = [key.column.type if key.column.kind != "text" else "VARCHAR" for key in results.design.keys]
    return render("score/inline_model", table=results.scoring, key_types=types)


@contextmanager
def refusals() -> Iterator[None]:
    """Turns the error that the query raises for a refused row into an ExtrapolationError."""
    try:
        yield
    except EngineError as error:
        if _REFUSAL not in str(error):
            raise
        raise ExtrapolationError("Refused a row" + str(error).partition(_REFUSAL)[2]) from None


def batches(results: Results, rows: Rows) -> Iterator[pl.DataFrame]:
    """The rows in order. Scoring plans its query and indexes the model for each batch, so they are large."""
    width = len(rows.types) + len(output_columns(results.design))
    size = max(BATCH_VALUES // width, 2 * results.scoring.height)
    parts = rows.engine.batches(rows.select, size)
    batch = next(parts)
    for part in parts:  # DuckDB ends a part at every row group.
        if batch.height + part.height > size:
            yield batch
            batch = part
        else:
            batch = batch.vstack(part)
    yield batch


def score_frames(results: Results, batches: Iterable[pl.DataFrame], mode: str) -> Iterator[pl.DataFrame]:
    """Each frame with the predictions beside it. Only the needed columns go through the engine."""
    needs = needs_of(results.design)
    with DuckDBEngine.private() as shared:
        model = shared.upload(results.scoring)
        for frame in batches:
            needed = frames.to_polars(frame, lambda names: list(needs(names)))
            position = Engine.temporary_name()
            with shared.scope() as engine, refusals():
                rows = frames.open_frame(engine, needed.with_row_index(position))
                scored = engine.query(query_for(results, rows, model, mode, position))
            positions = scored.drop_in_place(position).to_numpy()
            yield frame.hstack(_in_order(scored, positions)).with_columns(pred_run_id=pl.lit(results.run_id))


def _in_order(frame: pl.DataFrame, positions: NDArray[np.uint32]) -> pl.DataFrame:
    """A join keeps no order, but it mostly keeps long runs of rows, and those move without copying."""
    starts = np.flatnonzero(np.r_[True, positions[1:] != positions[:-1] + 1])
    if len(starts) * SHORTEST_RUN > len(positions):
        source = np.empty_like(positions)
        source[positions] = np.arange(len(positions), dtype=positions.dtype)
        return frame[source]
    runs = sorted(zip(positions[starts], starts, [*starts[1:], len(positions)], strict=True))
    return pl.concat([frame[start:end] for _, start, end in runs], rechunk=False)
