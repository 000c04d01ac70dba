"""Finds the format that all of a text column's values have, among those in sql/read/formats.sql.

Each query asks one question of many columns, so their number does not grow with the file's width.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from r2pipe.columns import fold
from r2pipe.engines.base import Engine
from r2pipe.errors import DataError
from r2pipe.reading import Reading
from r2pipe.sources.cells import Found, TextColumn, alike, render_cells
from r2pipe.sources.text import DATE_LIKE, GLANCE_ROWS, TextTable

log = logging.getLogger("r2pipe")

# Tried in order. The formats of one step are rivals: if both fit and they disagree, the file is ambiguous.
_DECIMALS = ("point", "comma")
_NUMBERS = [("integer",), _DECIMALS]
_DAYS = [("iso_date",), ("spelled",), ("dmy", "mdy")]
_DATES = [*_DAYS, ("period",)]
_VALUES = [*_NUMBERS, ("boolean",), *_DAYS]
_STEPS: dict[str, Sequence[tuple[str, ...]]] = {
    "text": [],
    "text_category": [],
    "verbatim": [],
    "integer": [("whole",)],
    "boolean": [("boolean",), ("whole",)],
    "number": _NUMBERS,
    "count": [("whole",), _DECIMALS],
    "date": [*_DATES, ("compact",), ("serial",)],
    "possible_date": _DATES,
    "quantity": [*_VALUES, ("period",)],
    "time": [*_VALUES, ("period",)],
    "value": _VALUES,
    "untraced": _VALUES,
    "unmentioned": _VALUES,
    "key": [("whole",), ("boolean",), *_DAYS],
    "category": [("whole",), ("boolean",), *_DAYS],
    "spare": [("integer",), ("exact_number",), ("iso_date",)],
}
# These uses leave a column as text where any other would be an error.
_LENIENT = ("key", "category", "spare", "unmentioned", "possible_date")
# These uses leave it open whether a column holds quantities or labels.
_OPEN = ("value", "untraced", "unmentioned")
_DATE_NAMES = r"(\b|_)(date|datum|day|week|month)$|^date"


class UnsettledError(Exception):
    """The first rows leave a question open, which the later rows may answer."""


@dataclass(frozen=True)
class FormatChooser:
    """Tries formats on each of `tables` in turn: first rows, which rule most out quickly, and then more.

    `whole` says that the last of them has all the rows.
    """

    engine: Engine
    tables: Sequence[str]
    whole: bool
    reading: Reading
    label: str
    files: Sequence[TextTable] = ()

    def choose(self, columns: Sequence[TextColumn]) -> None:
        self._choose_markers(columns)
        fitting = self._fitting(self._steps(columns))
        # One file has one locale, so a column that reads only one way speaks for the rest.
        settled = {formats[0] for formats in fitting.values() if len(formats) == 1}
        rivalled = defaultdict(list)
        for column in columns:
            formats = fitting.get(column) or [self._despite_misfits(column)]
            formats = [name for name in formats if name in settled] or formats
            column.format = formats[0]
            if len(formats) > 1:
                rivalled[tuple(formats)].append(column)
        for rivals, undecided in rivalled.items():
            self._settle(undecided, rivals)
        self._check_numbers([column for column in columns if column.format in _DECIMALS])
        self._question_numbered_dates([column for column in columns if column.use == "quantity"])

    def date_like(self, columns: Sequence[TextColumn]) -> list[TextColumn]:
        """The columns whose first values could be dates, to judge by their shape alone."""
        first_rows = f"(SELECT * FROM {self.tables[0]} LIMIT {GLANCE_ROWS})"
        found = self._find(columns, "is_date_like", DATE_LIKE, table=first_rows)
        return [column for column in found if found[column].share > 0.5]

    def with_times(self, dates: Sequence[TextColumn]) -> list[TextColumn]:
        return [each for each in dates if each.may_have_time and self._find([each], "has_time", each.format)]

    def _find(self, columns: Iterable[TextColumn], *test: str, table: str = "") -> dict[TextColumn, Found]:
        """The columns that have a value that passes the test, which is a macro's name and its arguments."""
        return {
            column: Found(*found)
            for column, found in self._ask("matches", columns, test=test, text=table or self.tables[-1])
        }

    def _ask(self, query: str, columns: Iterable[TextColumn], **context: Any) -> list[tuple[TextColumn, Any]]:
        at = {column.position: column for column in columns}
        return [
            (at[position], answer)
            for kind in alike(at.values(), "markers", "keeps_spaces")
            for position, *answer in self.engine.query(
                render_cells(query, self.reading, columns=kind, **context)
            ).iter_rows()
        ]

    def _choose_markers(self, columns: Sequence[TextColumn]) -> None:
        """In a key NA is a name: it is Namibia. In a category it is missing, unless it stands among such codes."""
        for column in columns:
            column.markers = "none" if column.use in ("key", "spare", "text", "verbatim") else "all"
            column.misfits, column.has_misfits, column.currency = {}, False, ""
        categories = [column for column in columns if column.is_category]
        for column in categories:
            column.markers = "machine"
        no_codes = self._find(categories, "is_no_country_code")
        words = self._find(no_codes, "is_no_acronym")
        for column in categories:
            if column not in no_codes:
                column.markers = "none"
            elif column not in words:
                column.markers = "doubtful"
        for column in self._find((each for each in categories if each.markers == "doubtful"), "is_na"):
            raise DataError(
                f'{self._place(column, "NA")[0]}: "{column.name}" is ambiguous. If NA is a missing value, give '
                f'missing="NA" (--missing). If it is a name, give types={{"{column.name}": "text"}} (--type).'
            )

    def _steps(self, columns: Sequence[TextColumn]) -> dict[TextColumn, list[list[str]]]:
        """The formats to try on each column, less those that the options or its values rule out."""
        reading, marks = self.reading, {file.decimal_point for file in self.files}
        refused = {
            {".": "comma", ",": "point"}.get(reading.decimal or ""),
            {"dmy": "mdy", "mdy": "dmy"}.get(reading.date_order or ""),
        }
        steps = {column: _STEPS.get(column.use, [(column.use,)]) for column in columns}
        out = {column: set(refused) for column in columns}

        def used_as(*uses: str) -> list[TextColumn]:
            return [column for column in columns if column.use in uses]

        if "certain" in marks or ("likely" in marks and not reading.decimal):
            for column in self._find((each for each in columns if _DECIMALS in steps[each]), "has_point"):
                out[column] = out[column] - {"point"} | {"comma"}
        for column in self._find(used_as(*_OPEN), "is_code"):
            steps[column] = []
        for column in self._find(used_as(*_OPEN, "count"), "is_long_id"):
            out[column].update(_DECIMALS)
        for column in self._find(used_as("key", "category"), "is_no_whole_date", table=self.tables[0]):
            out[column].update(["spelled", "dmy", "mdy"])
        # 1.2019 may be a rate of exchange, but not as the time, and not beside 01.2019.
        dotted = self._find(used_as("time", "quantity", *_OPEN), "is_dotted_month", table=self.tables[0])
        padded = self._find(dotted, "has_leading_zero", table=self.tables[0])
        for column, found in dotted.items():
            if found.share > 0.5 and (column.use == "time" or column in padded):
                out[column].update(_DECIMALS)
        # With nothing but markers to go by, they may be names.
        unsure = used_as("unmentioned", "untraced", "possible_date")
        for column in set(unsure).difference(self._find(unsure, "is_any")):
            steps[column] = []
        return {
            column: [kept for step in steps[column] if (kept := [f for f in step if f not in out[column]])]
            for column in columns
        }

    def _fitting(self, steps: dict[TextColumn, list[list[str]]]) -> dict[TextColumn, list[str]]:
        """For each column, the formats that read all of it in the first step that has any."""
        fitting: dict[TextColumn, list[str]] = {}
        while steps := {column: left for column, left in steps.items() if left and column not in fitting}:
            next_step = {column: left.pop(0) for column, left in steps.items()}
            for name in dict.fromkeys(name for step in next_step.values() for name in step):
                tried = [column for column, step in next_step.items() if name in step]
                for table in self.tables:
                    for column, found in self._find(tried, "is_misfit", name, table=table).items():
                        column.misfits[name] = found
                    tried = [column for column in tried if name not in column.misfits]
                for column in tried:
                    fitting.setdefault(column, []).append(name)
        return fitting

    def _despite_misfits(self, column: TextColumn) -> str:
        """No format fits every value. That is an error, unless the column may be text or have misfits."""
        if column.use in _LENIENT or not column.misfits:
            return "text"
        best = min(column.misfits, key=lambda name: column.misfits[name].share)
        if column.misfits[best].share >= 0.5 and column.use in ("quantity", "time", *_OPEN):
            return "text"
        if column.tolerant:
            column.has_misfits = True
            return best
        rows, _, value = self._find([column], "is_misfit", best)[column]
        kind = {"whole": "whole number", "boolean": "boolean"}.get(best) or (
            "number" if best in ("integer", *_DECIMALS) else f"date as {best}" if "%" in best else "date"
        )
        place, ending = self._place(column, value)
        fixes = {
            f' If it marks a missing value, give missing="{value}" (--missing).': self.files,
            f' If the column is text, give types={{"{column.name}": "text"}} (--type).': column.use in _OPEN,
            f' Give any other format of dates, as in types={{"{column.name}": "%d%m%Y"}}.': kind == "date",
        }
        raise DataError(
            f'{place}: "{column.name}" holds "{value}", which is not a {kind}{f" ({rows} rows in all)" * (rows > 1)}.'
            f"{ending}{''.join(fix for fix, applies in fixes.items() if applies)} Otherwise correct it."
        )

    def _settle(self, columns: Sequence[TextColumn], rivals: Sequence[str]) -> None:
        """Two rivals fit these columns, which matters only where they disagree."""
        if not self.whole:
            raise UnsettledError
        if "point" in rivals:
            doubt, fix = "a decimal mark or a thousands separator", 'decimal="." or decimal="," (--decimal)'
        else:
            doubt, fix = "the day or the month first", 'date_order="dmy" or date_order="mdy" (--date-order)'
        for column, found in self._find(columns, "is_read_two_ways", *rivals).items():
            question = f'"{found.example}" may have {doubt}, and no other value settles it. Give {fix}.'
            column.format = "text"
            if column.use == "possible_date":
                log.warning('%s: "%s" cannot be taken as the time. %s', self.label, column.name, question)
            elif column.use not in _LENIENT:
                place = self._place(column, found.example)[0]
                raise DataError(f'{place}: "{column.name}" is ambiguous. {question}')

    def _check_numbers(self, columns: Sequence[TextColumn]) -> None:
        """Each must have one currency, and one that may be a key must not have two spellings of a number."""
        unmarked = {replace(column, markers="none"): column for column in columns}
        dressed = {unmarked[column] for column in self._find(unmarked, "is_dressed")}
        for column, (units, bare) in self._ask("currencies", dressed, text=self.tables[-1]):
            # Beside 5%, a bare 7 could be 7% or 700%.
            if len(units := [*units, *["none"] * ("%" in units and bare)]) > 1:
                self._leave_as_text(
                    column, f"has more than one currency or unit ({', '.join(units)}). Convert them to one."
                )
            column.currency = "".join(units)
        # The file is still to be read, and its reader can parse bare numbers itself.
        for column in columns if not (self.whole or self.reading.missing) else ():
            if column.format == "point" and column not in dressed:
                column.format = "plain"
        unsure = [column for column in columns if column.use in ("unmentioned", "untraced")]
        if unsure and not self.whole:
            raise UnsettledError
        for column, (one, other) in self._ask("spellings", unsure, text=self.tables[-1]):
            self._leave_as_text(
                column,
                f"holds both {one} and {other}. Say whether these are one number or two names: "
                f'types={{"{column.name}": "number"}} or "text".',
            )

    def _leave_as_text(self, column: TextColumn, problem: str) -> None:
        if column.use not in _LENIENT:
            raise DataError(f'{self.label}: "{column.name}" {problem}')
        column.format = "text"

    def _question_numbered_dates(self, columns: Sequence[TextColumn]) -> None:
        """YYYYMMDD as a number gives a wrong slope. Excel's count of days only moves the intercept."""
        numbers = [column for column in columns if column.format in ("integer", "plain", "point")]
        for column, found in self._find(numbers, "is_compact_date").items():
            if found.share == 1:
                raise DataError(
                    f'{self.label}: "{column.name}" is ambiguous. Every value could be a date, as '
                    f'{found.example} could. Give types={{"{column.name}": "date"}} or "number" (--type).'
                )
        named = [column for column in numbers if re.search(_DATE_NAMES, column.name, re.IGNORECASE)]
        for column in set(named).difference(self._find(named, "is_misfit", "serial")):
            log.warning(
                '%s: "%s" is read as numbers. If they are Excel\'s dates, give types={"%s": "date"} (--type).',
                self.label,
                column.name,
                column.name,
            )

    def _place(self, column: TextColumn, value: str) -> tuple[str, str]:
        """Where a value first is, and any advice about the end of the table."""
        for file in self.files:
            for at in (i for i, name in enumerate(file.header) if fold(name) == fold(column.name)):
                if found := file.find(lambda cells: fold("".join(cells[at:][:1])) == fold(value)):  # noqa: B023
                    return f"{file.label}, row {found[0].number}", found[1]
        return self.label, ""
