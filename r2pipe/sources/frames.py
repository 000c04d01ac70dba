"""Frames in memory, and streams of Arrow batches."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import duckdb
import polars as pl
import pyarrow as pa

from r2pipe.columns import TEMPORAL, kind_of
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, UsageError, first_line
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import DATE_LIKE, GLANCE_ROWS
from r2pipe.templates import quote_name

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
# Given the column names, those to keep.
Choose = Callable[[Sequence[str]], Sequence[str]]

# Arrow, and so DuckDB, has neither of these.
_WIDER = {pl.Int128: pl.Decimal(38, 0), pl.UInt128: pl.Decimal(38, 0), pl.Float16: pl.Float32}
_DATES = pl.selectors.date() | pl.selectors.datetime()
_TEXT = pl.selectors.string(include_categorical=True)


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
        table = pa.table(frame.select(positions(frame.column_names)))
        return pl.DataFrame(table).cast(ordered_labels(table))  # type: ignore[arg-type]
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
        series = pl.Series(name, pl.from_pandas(column))
        if getattr(column.dtype, "ordered", False) and series.dtype == pl.Categorical:
            return series.cast(pl.Enum(list(column.cat.categories)))
        return series
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise DataError(f'The column "{name}" must hold values of one type: {first_line(error)}') from error


def ordered_labels(table: pa.Table) -> dict[str, pl.DataType]:
    """The text columns whose dictionaries declare an order, each with the Enum that keeps it."""
    labels = {
        field.name: pl.Series(table.column(i).unify_dictionaries().chunk(0).dictionary)
        for i, field in enumerate(table.schema)
        if getattr(field.type, "ordered", False) and table.num_rows
    }
    return {name: pl.Enum(each) for name, each in labels.items() if each.dtype == pl.String}


def with_named_index(frame: Any) -> Any:
    """An index of dates that has no name gets the one that pandas' reset_index would give it."""
    dated = _is_pandas(frame) and str(frame.index.dtype).startswith(("datetime", "period"))
    return frame.rename_axis("index") if dated and frame.index.name is None else frame


def date_columns(frame: Any) -> list[str]:
    """The columns that hold dates, or text that starts like dates. Only first rows are computed."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        names = list(frame.lazy().select(_DATES | _TEXT).collect_schema())
    elif _is_pandas(frame):
        types = [*frame.dtypes.items(), *frame.index[:0].to_frame().dtypes.items()]
        names = [str(name) for name, dtype in types if dtype.kind in "MOU"]
    else:
        names = [field.name for field in frame.schema if not pa.types.is_floating(field.type)]
    first = frame.slice(0, GLANCE_ROWS) if hasattr(type(frame), "slice") else frame.head(GLANCE_ROWS)
    found = []
    for name in (name for name in names if names.count(name) == 1):
        with suppress(DataError):  # A column that the job does not name is never an error.
            column = to_polars(first, partial(_only, name))
            text = column.select(_TEXT.cast(pl.String).str.contains(DATE_LIKE).mean() > 0.5)
            found += [name] * bool(column.select(_DATES).width or (text.width and text.item()))
    return found


def _only(name: str, _: Sequence[str]) -> list[str]:
    return [name]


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


def open_stream(engine: DuckDBEngine, source: Any, choose: Choose, *, dates: bool) -> Rows:
    """A DuckDB relation or Arrow stream. It can be read only once, so it is copied, and may spill to disk."""

    def kept(types: Mapping[str, object], names: Sequence[str]) -> str:
        dated = [name for name, each in types.items() if dates and kind_of(str(each)) in TEMPORAL]
        chosen = [*choose(names), *(name for name in dated if names.count(name) == 1)]
        return ", ".join(map(quote_name, dict.fromkeys(chosen)))

    enums: dict[str, pl.DataType] = {}
    if isinstance(source, duckdb.DuckDBPyRelation):
        types: dict[str, Any] = dict(zip(source.columns, source.types, strict=True))
        enums = {name: pl.Enum(each.children[0][1]) for name, each in types.items() if each.id == "enum"}
        with engine.running("-- the caller's relation"):
            source = source.project(kept(types, source.columns)).to_arrow_reader()
    elif not hasattr(source, "__arrow_c_stream__"):
        raise UsageError(
            f"A {type(source).__name__} is not a source of rows. Give a frame, a file, a DuckDB relation, "
            "or a table name with connection=."
        )
    reader = pa.RecordBatchReader.from_stream(source)
    columns = kept(
        engine.describe(f"SELECT * FROM {engine.register(reader.schema.empty_table())}"), reader.schema.names
    )
    rows = Rows.of(
        engine, engine.materialize(f"SELECT {columns} FROM {engine.register(reader)}"), "the source"
    )
    return replace(rows, dtypes=enums)
