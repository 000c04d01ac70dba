"""Frames in memory, and streams of Arrow batches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import duckdb
import polars as pl
import pyarrow as pa

from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, UsageError, first_line
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_name

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
# Given the column names, those to keep.
Choose = Callable[[Sequence[str]], Sequence[str]]

# Arrow, and so DuckDB, has neither of these.
_WIDER = {pl.Int128: pl.Decimal(38, 0), pl.UInt128: pl.Decimal(38, 0), pl.Float16: pl.Float32}


def is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame | pa.Table | pa.RecordBatch) or _is_pandas(source)


def _is_pandas(source: Any) -> bool:
    return any(cls.__module__.startswith("pandas") for cls in type(source).__mro__) and source.ndim == 2


def to_polars(frame: Any, choose: Choose = list) -> pl.DataFrame:
    """The chosen columns. The others are never computed or converted."""

    def positions(names: Sequence[str]) -> list[int]:
        chosen = set(choose(names))
        return [i for i, name in enumerate(names) if name in chosen]

    try:
        if isinstance(frame, pl.DataFrame):
            return frame[:, positions(frame.columns)]
        if isinstance(frame, pl.LazyFrame):
            return frame.select(pl.nth(positions(frame.collect_schema().names()))).collect()
        if _is_pandas(frame):
            if indexed := [
                name for name in frame.index.names if name is not None and name not in frame.columns
            ]:
                frame = frame.reset_index(indexed)
            chosen = frame.iloc[:, positions([str(name) for name in frame.columns])]
            return pl.DataFrame([_from_pandas(str(name), column) for name, column in chosen.items()])
        return pl.DataFrame(frame.select(positions(frame.column_names)))
    except (pl.exceptions.PolarsError, pa.ArrowException, ValueError, OSError) as error:
        raise DataError(f"Cannot read the frame: {first_line(error)}") from error


def _from_pandas(name: str, column: Any) -> pl.Series:
    # Arrow would give a period as its ordinal, and the bins of pd.cut as structs.
    if str(column.dtype).startswith("period"):
        column = column.dt.start_time
    elif str(column.dtype) == "category" and str(column.cat.categories.dtype).startswith(
        ("interval", "period")
    ):
        column = column.cat.rename_categories(str)
    try:
        return pl.Series(name, pl.from_pandas(column))
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise DataError(f'The column "{name}" must hold values of one type: {first_line(error)}') from error


def open_frame(engine: DuckDBEngine, frame: pl.DataFrame) -> Rows:
    if objects := [column.name for column in frame if column.dtype == pl.Object]:
        raise UsageError(f'The column "{objects[0]}" holds Python objects. Convert it to numbers or text.')
    labelled = {name: dtype for name, dtype in frame.schema.items() if dtype in (pl.Enum, pl.Categorical)}
    # DuckDB reads labels as text, and groups by them faster than by the text itself.
    frame = frame.cast(_WIDER)  # type: ignore[arg-type]
    rows = Rows.of(engine, engine.upload(frame), "the frame")
    return replace(rows, dtypes=labelled, height=frame.height)


def for_sql(frame: Frame) -> Frame:
    """The frame in types that every engine takes."""
    return frame.cast({**_WIDER, pl.Enum: pl.String, pl.Categorical: pl.String})  # type: ignore[dict-item]


def open_stream(engine: DuckDBEngine, source: Any, choose: Choose) -> Rows:
    """A DuckDB relation or Arrow stream. It can be read only once, so it is copied, and may spill to disk."""
    if isinstance(source, duckdb.DuckDBPyRelation):
        with engine.running("-- the caller's relation"):
            source = source.project(", ".join(map(quote_name, choose(source.columns)))).to_arrow_reader()
    elif not hasattr(source, "__arrow_c_stream__"):
        raise UsageError(
            f"A {type(source).__name__} is not a source of rows. Give a frame, a file, a DuckDB relation, "
            "or a table name with connection=."
        )
    reader = pa.RecordBatchReader.from_stream(source)
    columns = ", ".join(map(quote_name, choose(reader.schema.names)))
    return Rows.of(
        engine, engine.materialize(f"SELECT {columns} FROM {engine.register(reader)}"), "the source"
    )
