"""Parquet files, and the columns that folders named NAME=VALUE add to them."""

import glob
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from r2pipe.engines.base import Engine
from r2pipe.errors import DataError, EngineError, first_line
from r2pipe.sources.frames import ordered_labels
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_text

_NO_VALUE = ("NULL", "__HIVE_DEFAULT_PARTITION__")


class Folder(NamedTuple):
    """A column that folders name. `values` has a SQL literal for each file, which is NULL if it has its own."""

    type: str
    in_files: bool
    values: list[str]


def open_parquet(engine: Engine, paths: list[str], label: str) -> tuple[Rows, list[str]]:
    """The rows, and the columns' names as they are written: DuckDB renames the second of two alike."""
    # DuckDB would take the brackets in "sales [old].parquet" for a pattern.
    listed = ", ".join(quote_text(glob.escape(path)) for path in paths)
    scan = f"read_parquet([{listed}], union_by_name = {len(paths) > 1}"
    try:
        with parquet.ParquetFile(paths[0]) as first:
            names, height = first.schema_arrow.names, first.metadata.num_rows
            ordered = [field.name for field in first.schema_arrow if getattr(field.type, "ordered", False)]
            # Later parts may list other labels, and then no order is declared for them all.
            declared = first.read(ordered if len(paths) == 1 else [])
        rows = Rows.of(engine, f"{scan})", label)
        if "=" in paths[0]:
            scan += ", hive_partitioning = false)"
            if folders := _clashing_folders(paths, engine.describe(f"SELECT * FROM {scan}"), rows.types):
                rows = Rows.of(engine, engine.render("read/parquet", scan=scan, folders=folders), label)
    except (pa.ArrowException, OSError, EngineError) as error:
        raise DataError(f"{label} is not a whole Parquet file: {first_line(error)}") from error
    rows = replace(rows, height=None if paths[1:] else height, dtypes=ordered_labels(declared))
    return rows, [*names, *(name for name in rows.types if name not in names)]


def _clashing_folders(
    paths: list[str], own: Mapping[str, str], merged: Mapping[str, str]
) -> dict[str, Folder]:
    """The columns that folders name, if a file has one of them too. `merged` has the columns of both."""
    parts = [(part.partition("=") for part in Path(path).parent.parts if "=" in part) for path in paths]
    values = [{name.lower(): value for name, _, value in each} for each in parts]
    named = [name for name in merged if all(name.lower() in each for each in values)]
    if own.keys().isdisjoint(named):
        return {}
    for path, each in zip(paths, values, strict=True):
        each.update({name.lower(): "NULL" for name in parquet.read_schema(path).names})

    def literal(value: str) -> str:
        return "NULL" if value in _NO_VALUE else quote_text(unquote(value))

    return {
        name: Folder(
            own.get(name, merged[name]), name in own, [literal(each[name.lower()]) for each in values]
        )
        for name in named
    }
