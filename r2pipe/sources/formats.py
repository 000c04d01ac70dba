"""Finds the format that all of a text column's values have, among those in sql/read/formats.sql."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from r2pipe.columns import Use, fold
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.reading import Reading
from r2pipe.sources.text import TextTable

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
    "time": [*_NUMBERS, ("boolean",), *_DATES],
    "category": [("integer",), ("boolean",), *_DATES],
    "verbatim": [],
    "value": [*_NUMBERS, ("boolean",), *_DATES],
    "unmentioned": [*_NUMBERS, ("boolean",), *_DATES],
    "key": [("integer",), ("boolean",), *_DATES],
    "spare": [("integer",), ("exact_number",), ("iso_date",)],
}
_NOT_A_WHOLE_DATE = r"NOT regexp_matches(v, '\d{4}') OR NOT regexp_matches(v, '\w\W+\w+\W+\w')"
WITH_TIME = ("spelled", "dmy", "mdy")


@dataclass
class TextColumn:
    name: str
    use: Use
    # Each format that fits; two of them while rivals are unsettled.
    fitting: tuple[str, ...] = ("text",)
    currency: str = ""
    # Whether values that fit no format are allowed, and whether there are any.
    tolerant: bool = False
    has_misfits: bool = False

    @property
    def format(self) -> str:
        return self.fitting[0]

    @property
    def markers(self) -> bool:
        """Whether NA and the like mean a missing value. In a key they are names: NA is Namibia."""
        return self.use not in ("key", "category", "spare")


class UnsettledError(Exception):
    """The first rows fit two rival formats, which the later rows may tell apart."""


class FormatChooser:
    """Tries formats on the table `text`, which has a column v0, v1 and so on for each of `columns`."""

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
        # Whether 1.234 is a decimal whatever stands beside it.
        marks = {file.decimal_point for file in files}
        self._point_stands = "certain" in marks or ("likely" in marks and not reading.decimal)

    def choose(self, *, whole: bool) -> None:
        """Set each column's format. `whole` says that these rows are all the rows."""
        for i, column in enumerate(self._columns):
            column.fitting = self._fitting(i, column)
        settled = {column.format for column in self._columns if len(column.fitting) == 1}
        for i, column in enumerate(self._columns):
            if len(column.fitting) > 1:
                column.fitting = (self._settle(i, column, settled, whole=whole),)
            dressed = (
                f"SELECT 1 FROM {self._text} WHERE v{i} IS NOT NULL AND TRY_CAST(v{i} AS DOUBLE) IS NULL"
            )
            if column.format == "point" and self._first(dressed) is None:
                column.fitting = ("plain",)
            elif column.format in ("point", "comma"):
                self._find_currency(i, column)

    def _values(self, i: int) -> str:
        return self._engine.render("read/values", raw=f"v{i}", column=self._columns[i], text=self._text)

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
        excluded = self._excluded
        if (
            self._point_stands
            and column.markers
            and self._any(i, "contains(v, '.') AND TRY_CAST(v AS DOUBLE) NOT NULL")
        ):
            excluded = excluded - {"point"} | {"comma"}
        steps = [[name for name in step if name not in excluded] for step in _STEPS[column.use]]
        if column.use in ("value", "unmentioned") and self._any(i, r"regexp_full_match(v, '0\d+|\d{19,}')"):
            return ("text",)  # A code such as 007, or an id too long for any number type.
        for step in steps:
            # A key such as 1.2.10 or 2026-01 is not a date unless it has a whole year, month and day.
            if column.use == "key" and step[0] in WITH_TIME and self._any(i, _NOT_A_WHOLE_DATE):
                break
            if fitting := [name for name in step if self._first(self._misfits(i, column, name)) is None]:
                return tuple(fitting)
        if steps and column.markers and column.use != "unmentioned":
            return (self._despite_misfits(i, column, [name for step in steps for name in step]),)
        return ("text",)

    def _despite_misfits(self, i: int, column: TextColumn, formats: list[str]) -> str:
        """No format fits every value. That is an error, unless the column may be text or have misfits."""
        counts = {
            name: self._engine.value(f"SELECT count(*) FROM ({self._misfits(i, column, name)})")
            for name in [*formats, "boolean"]
        }
        best = min(formats, key=counts.__getitem__)
        mostly_text = 2 * counts[best] >= max(counts.values())
        if mostly_text and column.use in ("value", "quantity"):
            return "text"
        if column.tolerant:
            column.has_misfits = True
            return best
        value = self._first(self._misfits(i, column, best)) or ""
        kind = {"integer": "whole number", "boolean": "boolean"}.get(column.use) or (
            "date" if best in (*WITH_TIME, "iso_date") else "number"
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
            raise UnsettledError
        value = self._first(
            self._engine.render("read/disagreements", values=self._values(i), rivals=column.fitting)
        )
        if value is None:
            return column.format
        if column.use in ("key", "unmentioned"):
            return "text"
        if "point" in column.fitting:
            doubt, fix = "a decimal mark or a thousands separator", 'decimal="." or decimal="," (--decimal)'
        else:
            doubt, fix = "the day or the month first", 'date_order="dmy" or date_order="mdy" (--date-order)'
        raise DataError(
            f'{self._place(column, value)}: "{column.name}" is ambiguous. "{value}" may have {doubt}, '
            f"and no other value settles it. Give {fix}."
        )

    def _find_currency(self, i: int, column: TextColumn) -> None:
        found = self._engine.run("read/currencies", values=self._values(i)).to_series()
        if "%" in found and self._any(i, "TRY_CAST(replace(v, ',', '.') AS DOUBLE) <> 0"):
            found.append(pl.Series(["none"]))  # Beside 5%, a bare 7 could be 7% or 700%.
        if len(found) > 1 and column.use == "unmentioned":
            column.fitting = ("text",)
        elif len(found) > 1:
            raise DataError(
                f'{self._files[0].label}: "{column.name}" has more than one currency or unit '
                f"({', '.join(found)}). "
                "Convert them to one."
            )
        column.currency = "".join(found)

    def _place(self, column: TextColumn, value: str) -> str:
        for file in self._files:
            positions = [i for i, name in enumerate(file.header) if fold(name) == fold(column.name)]
            if positions and (row := file.locate(positions[0], value)):
                return f"{file.label}, row {row}"
        return self._files[0].label
