"""Gives each text column the type that all its values have, by trying the formats in sql/read/formats.sql."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from r2pipe.columns import Use, fold
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError, EngineError, UsageError
from r2pipe.sources.text import TextTable
from r2pipe.spec import Reading
from r2pipe.templates import quote_name

SAMPLE_ROWS = 20_000

# Tried in order. The formats of one step are rivals: if both fit and they disagree, the file is ambiguous.
_NUMBERS = [("integer",), ("point", "comma")]
_DATES = [("iso_date",), ("spelled",), ("dmy", "mdy")]
_STEPS: dict[Use, list[tuple[str, ...]]] = {
    "text": [],
    "integer": [("integer",)],
    "boolean": [("boolean",), ("integer",)],
    "number": _NUMBERS,
    "date": _DATES,
    "quantity": [*_NUMBERS, ("boolean",), *_DATES],
    "value": [*_NUMBERS, ("boolean",), *_DATES],
    "key": [("integer",), ("boolean",), *_DATES],
    "spare": [("integer",), ("exact_number",), ("iso_date",)],
}
_WITH_TIME = ("spelled", "dmy", "mdy")


@dataclass
class TextColumn:
    name: str
    use: Use
    # Each format that fits; two of them while rivals are unsettled.
    fitting: tuple[str, ...] = ("text",)
    currency: str = ""

    @property
    def format(self) -> str:
        return self.fitting[0]

    @property
    def markers(self) -> bool:
        """Whether NA and the like mean a missing value. In a key they are names: NA is Namibia."""
        return self.use not in ("key", "spare")


def typed_table(engine: DuckDBEngine, files: Sequence[TextTable], reading: Reading) -> str:
    """A temporary table of the files' needed columns."""
    columns = _columns(files, reading)
    text = "(" + " UNION ALL ".join(_aligned(file, columns) for file in files) + ")"
    try:
        sample = engine.materialize(f"SELECT * FROM {text} LIMIT {SAMPLE_ROWS}")
        if engine.query(f"SELECT count(*) FROM {sample}").item() == SAMPLE_ROWS:
            # The first rows nearly always tell the formats, and then the file is read only once.
            try:
                return _Typer(engine, sample, files, reading, columns).convert(text)
            except (DataError, EngineError, _UnsettledError):
                sample = engine.materialize(f"SELECT * FROM {text}")
        return _Typer(engine, sample, files, reading, columns).convert(sample)
    except EngineError as error:
        raise _malformed(error, files) from error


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


def _aligned(file: TextTable, columns: Sequence[TextColumn]) -> str:
    positions = {fold(name): position for name, (position, _) in _named(file).items()}
    cells = []
    for i, column in enumerate(columns):
        cell = f"t{positions[fold(column.name)]}" if fold(column.name) in positions else "NULL::VARCHAR"
        if column.use != "spare":
            cell = f"CASE WHEN {cell} LIKE ' %' OR {cell} LIKE '% ' THEN nullif(trim({cell}), '') ELSE {cell} END"
        cells.append(f"{cell} AS v{i}")
    return f"SELECT {', '.join(cells)} FROM {file.relation}"


class _UnsettledError(Exception):
    """The first rows fit two rival formats, which the later rows may tell apart."""


class _Typer:
    def __init__(
        self,
        engine: DuckDBEngine,
        text: str,
        files: Sequence[TextTable],
        reading: Reading,
        columns: Sequence[TextColumn],
    ) -> None:
        self._engine, self._text, self._files, self._columns = engine, text, files, columns
        self._excluded = {
            {".": "comma", ",": "point"}.get(reading.decimal or ""),
            {"dmy": "mdy", "mdy": "dmy"}.get(reading.date_order or ""),
        }

    def convert(self, text: str) -> str:
        """Choose the formats on this typer's rows, and apply them to `text`."""
        for i, column in enumerate(self._columns):
            column.fitting = self._fitting(i, column)
        settled = {column.format for column in self._columns if len(column.fitting) == 1}
        for i, column in enumerate(self._columns):
            if len(column.fitting) > 1:
                column.fitting = (self._settle(i, column, settled, whole=text == self._text),)
            if column.format in ("point", "comma"):
                column.currency = self._currency(i, column)
        table = self._engine.materialize(
            self._engine.render("read/convert", columns=self._columns, text=text)
        )
        for name in (quote_name(column.name) for column in self._columns if column.format in _WITH_TIME):
            if self._first(f"SELECT 1 FROM {table} WHERE {name} <> CAST({name} AS DATE)") is None:
                self._engine.execute(f"ALTER TABLE {table} ALTER {name} TYPE DATE")
        return table

    def _values(self, i: int) -> str:
        return f"(SELECT v{i} AS v FROM {self._text})"

    def _first(self, sql: str) -> str | None:
        found = self._engine.query(f"{sql} LIMIT 1")
        return None if found.is_empty() else str(found.item())

    def _any(self, i: int, condition: str) -> bool:
        return self._first(f"SELECT v FROM {self._values(i)} WHERE {condition}") is not None

    def _misfits(self, i: int, column: TextColumn, format: str) -> str:
        return self._engine.render(
            "read/misfits", values=self._values(i), format=format, markers=column.markers
        )

    def _fitting(self, i: int, column: TextColumn) -> tuple[str, ...]:
        steps = [[name for name in step if name not in self._excluded] for step in _STEPS[column.use]]
        if column.use == "value" and self._any(i, r"regexp_full_match(v, '0\d+')"):
            return ("text",)  # A code such as 007.
        for step in steps:
            # A key such as 1.2.10 or 2026-01 is not a date unless it has a whole year, month and day.
            if column.use == "key" and step[0] in _WITH_TIME and self._any(i, _NOT_A_WHOLE_DATE):
                break
            if fitting := [name for name in step if self._first(self._misfits(i, column, name)) is None]:
                return tuple(fitting)
        if steps and column.markers:
            self._reject(i, column, [name for step in steps for name in step])
        return ("text",)

    def _reject(self, i: int, column: TextColumn, formats: list[str]) -> None:
        """Raise for the first value that the best format cannot read, unless the column may be text."""
        counts = {
            name: self._engine.query(f"SELECT count(*) FROM ({self._misfits(i, column, name)})").item()
            for name in [*formats, "boolean"]
        }
        best = min(formats, key=counts.__getitem__)
        mostly_text = 2 * counts[best] >= max(counts.values())
        if mostly_text and column.use in ("value", "quantity"):
            return
        value = self._first(self._misfits(i, column, best)) or ""
        kind = {"integer": "whole number", "boolean": "boolean"}.get(column.use) or (
            "date" if best in (*_WITH_TIME, "iso_date") else "number"
        )
        others = f" ({counts[best]} rows in all)" if counts[best] > 1 else ""
        as_text = f' If the column is text, say so: types={{"{column.name}": "text"}}.' * (
            column.use == "value"
        )
        raise DataError(
            f'{self._place(column, value)}: "{column.name}" holds "{value}", which is not a {kind}{others}. '
            f"Correct it, or empty the cell.{as_text}"
        )

    def _settle(self, i: int, column: TextColumn, settled: set[str], *, whole: bool) -> str:
        """Choose between two rivals that both fit."""
        # One file has one locale, so a column that reads only one way speaks for the rest.
        if len(evidence := settled.intersection(column.fitting)) == 1:
            return evidence.pop()
        if not whole:
            raise _UnsettledError
        if "point" in column.fitting and self._files[0].point_likely and not self._any(i, "contains(v, ',')"):
            return "point"
        value = self._first(
            self._engine.render("read/disagreements", values=self._values(i), rivals=column.fitting)
        )
        if value is None:
            return column.format
        if column.use == "key":
            return "text"
        if "point" in column.fitting:
            doubt, fix = "a decimal mark or a thousands separator", 'decimal="." or decimal="," (--decimal)'
        else:
            doubt, fix = "the day or the month first", 'date_order="dmy" or date_order="mdy" (--date-order)'
        raise DataError(
            f'{self._place(column, value)}: "{column.name}" is ambiguous. "{value}" may have {doubt}, '
            f"and no other value settles it. Give {fix}."
        )

    def _currency(self, i: int, column: TextColumn) -> str:
        found = self._engine.run("read/currencies", values=self._values(i)).to_series()
        if len(found) > 1:
            raise DataError(
                f'{self._files[0].label}: "{column.name}" has more than one currency ({", ".join(found)}). '
                "Convert them to one."
            )
        return "".join(found)

    def _place(self, column: TextColumn, value: str) -> str:
        for file in self._files:
            positions = [i for i, name in enumerate(file.header) if fold(name) == fold(column.name)]
            if positions and (row := file.locate(positions[0], value)):
                return f"{file.label}, row {row}"
        return self._files[0].label


_NOT_A_WHOLE_DATE = r"NOT regexp_matches(v, '\d{4}') OR NOT regexp_matches(v, '\w\W+\w+\W+\w')"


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
