"""Files and globs, each kind on its own reader."""

import glob
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from r2pipe import progress
from r2pipe.columns import Needs
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, EngineError, UsageError, first_line, suggest
from r2pipe.origin import file_kind
from r2pipe.reading import Reading
from r2pipe.sources.delimited import read_delimited
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import TextTable
from r2pipe.sources.typed import typed_table
from r2pipe.sources.workbook import read_workbook
from r2pipe.templates import quote_text, render


def open_files(engine: DuckDBEngine, pattern: str, needs: Needs, reading: Reading, *, tolerant: bool) -> Rows:
    label = "standard input" if pattern == "-" else f'"{pattern}"'
    paths = _expand(pattern)
    progress.announce(f"Reading {label}")
    if all(file_kind(path) == "parquet" for path in paths):
        return _open_parquet(engine, paths, label, needs)
    with tempfile.TemporaryDirectory(prefix="r2pipe-") as folder:
        tables = [
            _read_text(
                engine, path, f'"{path}"' if paths[1:] else label, needs, reading, Path(folder, str(i))
            )
            for i, path in enumerate(paths)
        ]
        return replace(
            Rows.of(engine, typed_table(engine, tables, reading, tolerant=tolerant), label), from_text=True
        )


def _expand(pattern: str) -> list[str]:
    if pattern == "-":
        return [pattern]
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise UsageError(f'"{pattern}" is a folder. Name a file, or a pattern such as "{path}/**/*.parquet".')
    if path.exists():
        return [str(path)]
    if matches := sorted(p for p in glob.glob(str(path), recursive=True) if Path(p).is_file()):  # noqa: PTH207
        return matches
    near = [entry.name for entry in path.parent.glob("*") if file_kind(entry.name)]
    fix = suggest(path.name, near) if near else "Check the path."
    table = "" if file_kind(pattern) else " To read a table or a query, give the database too."
    raise UsageError(f'No file "{pattern}". {fix}{table}')


def _literal(paths: Sequence[str]) -> str:
    """Paths as a SQL list. DuckDB would take the brackets in "sales [old].csv" for a pattern."""
    return f"[{', '.join(quote_text(glob.escape(path)) for path in paths)}]"


def _open_parquet(engine: DuckDBEngine, paths: list[str], label: str, needs: Needs) -> Rows:
    try:
        with parquet.ParquetFile(paths[0]) as first:
            names, height = first.schema_arrow.names, first.metadata.num_rows
        union = ", union_by_name = true" if paths[1:] else ""
        rows = Rows.of(engine, f"read_parquet({_literal(paths)}{union})", label)
    except (pa.ArrowException, OSError, EngineError) as error:
        raise DataError(f"{label} is not a whole Parquet file: {first_line(error)}") from error
    try:
        # DuckDB renames the second of two columns with one name, which must not hide the clash.
        needs([*names, *(name for name in rows.types if name not in names)])
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    return rows if paths[1:] else replace(rows, height=height)


def _read_text(
    engine: DuckDBEngine, path: str, label: str, needs: Needs, reading: Reading, copy: Path
) -> TextTable:
    kind = file_kind(path)
    if kind == "parquet":
        raise UsageError(f"The pattern matches {label} and files that are not Parquet. Match one kind.")
    if kind == "workbook":
        return read_workbook(path, label, needs, reading.sheet, copy)
    if kind == "json":
        return _read_json(engine, path, label, needs)
    return read_delimited(path, label, needs, reading.encoding, copy)


def _read_json(engine: DuckDBEngine, path: str, label: str, needs: Needs) -> TextTable:
    try:
        keys = engine.run("read/json_keys", path=_literal([path]))
    except EngineError as error:
        raise DataError(f"{label} is not JSON Lines: {error}") from error
    if keys.is_empty():
        raise DataError(f"{label} is empty.")
    # A key that one object repeats is listed twice, so that using it is an error.
    names = [name for name, copies in keys.iter_rows() for _ in range(copies)]
    try:
        uses = needs(names)
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    pointers = ["/" + re.sub("[~/]", lambda c: "~0" if c[0] == "~" else "~1", name) for name in names]
    relation = partial(render, "read/json", path=_literal([path]), pointers=pointers)

    def locate(position: int, value: str) -> int | None:
        numbered = f"SELECT row_number() OVER () AS n, t{position} AS cell FROM {relation()}"
        row: int | None = engine.query(
            f"SELECT min(n) FROM ({numbered}) WHERE trim(cell) = {quote_text(value)}"
        ).item()
        return row

    return TextTable(label, relation, names, uses, locate, "certain")
