"""Files and globs, each kind on its own reader."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pydantic import ByteSize, TypeAdapter

from r2pipe import progress, scratch
from r2pipe.columns import Needs, Use
from r2pipe.engines.base import BATCH_ROWS, Engine
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, EngineError, UsageError, suggest
from r2pipe.origin import file_kind
from r2pipe.reading import Reading
from r2pipe.sources.delimited import DelimitedReader
from r2pipe.sources.parquet import open_parquet
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import Row, TextTable
from r2pipe.sources.typed import TextFiles
from r2pipe.sources.workbook import read_workbook

BYTES_PER_COLUMN = 1 << 20


def open_files(
    engine: DuckDBEngine, pattern: str, needs: Needs, reading: Reading, *, dates: bool, tolerant: bool
) -> Rows:
    label = "standard input" if pattern == "-" else f'"{pattern}"'
    paths = _expand(pattern)
    kinds = {path: file_kind(path) for path in paths}
    labels = {path: f'"{path}"' if paths[1:] else label for path in paths}
    progress.announce(f"Reading {label}")
    if "parquet" in kinds.values():
        if len(set(kinds.values())) > 1:
            raise UsageError(f"{label} matches Parquet files and others. Match one kind.")
        rows, names = open_parquet(engine, paths, label)
        with _about(label):
            needs(names)
        return rows
    objects = _read_json(engine, [path for path in paths if kinds[path] == "json"], labels, label, needs)
    if objects and reading.lines:
        raise UsageError(f"lines is for delimited text and workbooks, and {label} is JSON.")
    delimited = DelimitedReader(needs, reading)
    with scratch.folder() as folder:
        tables = [
            read_workbook(path, labels[path], needs, reading, folder / str(i))
            if kinds[path] == "workbook"
            else objects.get(path) or delimited.read(path, labels[path], folder / str(i))
            for i, path in enumerate(paths)
        ]
        _make_room(engine, max(len(table.header) for table in tables))
        table = TextFiles(engine, tables, reading, label).typed(dates=dates, tolerant=tolerant)
    return replace(Rows.of(engine, table, label), from_text=True)


def _make_room(engine: DuckDBEngine, columns: int) -> None:
    """Rows can spill to disk, but each column's buffers cannot. A limit too low for those is raised."""
    limit = engine.resources.memory_limit
    if limit and (needed := columns * BYTES_PER_COLUMN) > TypeAdapter(ByteSize).validate_python(limit):
        engine.set_until_closed("memory_limit", f"{needed}B", "GLOBAL")


def _expand(pattern: str) -> list[str]:
    if pattern == "-":
        return [pattern]
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise UsageError(f'"{pattern}" is a folder. Name a file, or a pattern such as "{path}/**/*.parquet".')
    if path.exists():
        return [str(path)]
    # A folder that exists is no pattern, though it be called "sales [old]".
    root = next((folder for folder in path.parents if folder.is_dir()), path.parent)
    found = (root / name for name in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
    if matches := sorted(str(file) for file in found if file.is_file()):
        return matches
    near = [entry.name for entry in path.parent.glob("*") if file_kind(entry.name)]
    fix = suggest(path.name, near) if near else "Check the path."
    table = "" if file_kind(pattern) else " To read a table or a query, give the database too."
    raise UsageError(f'No file "{pattern}". {fix}{table}')


@contextmanager
def _about(label: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None


def _read_json(
    engine: Engine, paths: Sequence[str], labels: dict[str, str], label: str, needs: Needs
) -> dict[str, TextTable]:
    try:
        keys = dict(engine.run("read/json_keys", paths=map(glob.escape, paths)).iter_rows()) if paths else {}
    except EngineError as error:
        raise DataError(f"{label} is not JSON Lines: {error}") from error

    @cache
    def uses(names: tuple[str, ...]) -> dict[str, Use]:
        return needs(names)

    def rows(path: str, pointers: list[str]) -> Iterator[Row]:
        relation = engine.render("read/json", paths=[glob.escape(path)], pointers=pointers)
        parts = engine.batches(f"SELECT * EXCLUDE (file_index) FROM {relation}", BATCH_ROWS)
        cells = (row for part in parts for row in part.fill_null("").iter_rows())
        return (Row(number, number, row) for number, row in enumerate(cells, start=1))

    tables = {}
    for i, path in enumerate(paths):
        if not (names := tuple(keys.get(i, ()))):
            raise DataError(f"{labels[path]} is empty.")
        pointers = ["/" + re.sub("[~/]", lambda c: "~0" if c[0] == "~" else "~1", name) for name in names]
        with _about(labels[path]):
            tables[path] = TextTable(
                label=labels[path],
                path=path,
                template="read/json",
                options={"pointers": pointers},
                header=names,
                uses=uses(names),
                rows=partial(rows, path, pointers),
                decimal_point="certain",
            )
    return tables
