"""Turns files of text into one table with typed columns."""

import re
from collections.abc import Sequence
from contextlib import suppress

from r2pipe.columns import Use, fold
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, EngineError, UsageError
from r2pipe.formulas import QUOTED_FORMULA
from r2pipe.reading import Reading
from r2pipe.sources.formats import WITH_TIME, FormatChooser, TextColumn, UnsettledError
from r2pipe.sources.text import UNREAD, TextTable
from r2pipe.templates import quote_name

SAMPLE_ROWS = 20_000


def typed_table(engine: DuckDBEngine, files: Sequence[TextTable], reading: Reading, *, tolerant: bool) -> str:
    """A temporary table of the files' needed columns."""
    columns = _columns(files, reading)
    for column in columns:
        column.tolerant = tolerant and column.markers
    text = _stacked(files, columns)
    try:
        sample = engine.materialize(f"SELECT * FROM {text} LIMIT {SAMPLE_ROWS}")
        if engine.value(f"SELECT count(*) FROM {sample}") == SAMPLE_ROWS:
            # The first rows nearly always tell the formats, and then the file is read only once.
            with suppress(DataError, EngineError, UnsettledError):
                FormatChooser(engine, sample, files, reading, columns).choose(whole=False)
                return _converted(engine, _stacked(files, columns), columns)
            sample = engine.materialize(f"SELECT * FROM {text}")
        FormatChooser(engine, sample, files, reading, columns).choose(whole=True)
        return _converted(engine, sample, columns)
    except EngineError as error:
        raise _malformed(error, files) from error


def _converted(engine: DuckDBEngine, text: str, columns: Sequence[TextColumn]) -> str:
    table = engine.materialize(
        engine.render(
            "read/convert", columns=columns, text=text, unread=UNREAD, quoted_formula=QUOTED_FORMULA
        )
    )
    for name in (quote_name(column.name) for column in columns if column.format in WITH_TIME):
        if engine.query(f"SELECT 1 FROM {table} WHERE {name} <> CAST({name} AS DATE) LIMIT 1").is_empty():
            engine.execute(f"ALTER TABLE {table} ALTER {name} TYPE DATE")
    return table


def _stacked(files: Sequence[TextTable], columns: Sequence[TextColumn]) -> str:
    """Every file's rows, with the columns as v0, v1 and so on. The reader parses those known to be plain."""
    selects = []
    for file in files:
        known = {fold(name): position for name, (position, _) in _named(file).items()}
        positions = [known.get(fold(column.name)) for column in columns]
        cells = (f"{'NULL::VARCHAR' if at is None else f't{at}'} AS v{i}" for i, at in enumerate(positions))
        plain = [at for at, column in zip(positions, columns, strict=True) if column.format == "plain"]
        selects.append(f"SELECT {', '.join(cells)} FROM {file.relation(doubles=plain)}")
    return f"({' UNION ALL '.join(selects)})"


def _columns(files: Sequence[TextTable], reading: Reading) -> list[TextColumn]:
    declared = {fold(name): use for name, use in reading.types.items()}
    if unknown := declared.keys() - {fold(name) for name in files[0].header}:
        raise UsageError(f'types names "{unknown.pop()}", which is not a column of {files[0].label}.')
    columns: dict[str, TextColumn] = {}
    for file in files:
        for name, use in _named(file).items():
            columns.setdefault(fold(name), TextColumn(name, declared.get(fold(name), use[1])))
    return list(columns.values())


def _named(file: TextTable) -> dict[str, tuple[int, Use]]:
    """The needed columns with their positions. One that is only passed through may need a name first."""
    named: dict[str, tuple[int, Use]] = {}
    for position, name in enumerate(file.header):
        if name in file.uses:
            taken = not name or fold(name) in map(fold, named)
            named[f"{name or 'column'}_{position + 1}" if taken else name] = position, file.uses[name]
    return named


def _malformed(error: EngineError, files: Sequence[TextTable]) -> DataError:
    detail = str(error.__cause__)
    line = re.search(r"Original Line: (.*)", detail)
    widths = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", detail)
    label = files[0].label if len(files) == 1 else "one of the files"
    if line and widths:
        more = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return DataError(
            f"A row of {label} has {more} cells than the header's {widths[1]}: {line[1][:120]!r}. "
            "Give it one cell for each column, with quotes around any that holds the separator."
        )
    if line and "quote" in detail:
        return DataError(f"A row of {label} has a quote that is not closed or doubled: {line[1][:120]!r}.")
    return DataError(f"Cannot read {label}: {error}")
