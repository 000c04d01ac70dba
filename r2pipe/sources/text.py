"""A file's cells as text, before any column has a type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

import polars as pl

from r2pipe.columns import Use

# When bad values are tolerated they become NULL, and this column says what they were.
UNREAD = "r2pipe_unread"
# What a cell loses at its ends, and the spaces that become plain ones inside it.
_SPACES = r"[\s\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}\x{FEFF}]+"
PADDING = f"^{_SPACES}|{_SPACES}$"
HARD_SPACE = r"[\x{A0}\x{202F}]"
# Text that is worth trying as dates starts with values like this, within so many rows.
DATE_LIKE = (
    r"^\s*(\d{4}[-/: ]?[QMWqmw]\d|\d{4}[-/]\d\d"  # 2010Q1, 2026-01
    r"|\d+[-/. ]\w+[-/. ]\d\d|0\d\.\d{4}$|\d\d?[-/]\d{4}"  # 25.01.2026, 01.2019, 1/2019
    r"|[A-Za-z].{0,20}[- ]\d{4}\b)"  # January 25, 2026
)
GLANCE_ROWS = 1000
# A second table has at most this many rows of titles before its first bad cell.
TITLE_ROWS = 3


class Row(NamedTuple):
    number: int  # As a spreadsheet counts.
    line: int  # As the option `lines` counts.
    cells: Sequence[str]


@dataclass(frozen=True)
class TextTable:
    """`template` reads `path`, given `options`, with a column t0, t1 and so on for each name in `header`."""

    label: str
    path: str
    template: str
    options: Mapping[str, Any]
    header: Sequence[str]
    uses: dict[str, Use]
    # The rows once more, slowly, to say where a problem is.
    rows: Callable[[], Iterator[Row]]
    # Commas between cells make a decimal point likely. A format with numbers of its own makes it certain.
    decimal_point: Literal["unknown", "likely", "certain"]
    header_line: int | None = None

    def find(self, test: Callable[[Sequence[str]], bool]) -> tuple[Row, str] | None:
        """The first row that passes the test, and how to read only what is above it if the table may end there."""
        rows, gap, above = self.rows(), None, self.header_line
        for row in rows:
            if not any(row.cells):
                gap = (row.number, above)
            elif not test(row.cells):
                above = row.line
            elif gap and row.number - gap[0] <= TITLE_ROWS:
                return row, self._ending_at(gap[1])
            else:
                is_last = not any(chain.from_iterable(later.cells for later in rows))
                return row, self._ending_at(above) if is_last else ""
        return None

    def _ending_at(self, line: int | None) -> str:
        if self.header_line is None or line == self.header_line:
            return ""
        return f' If the table ends at line {line}, give lines="{self.header_line}-{line}" (--lines).'


def label_use(fitted: pl.Series) -> Use:
    """How to read a column of text labels, so that they match these. A frame's labels were never tidied."""
    labels = fitted.cast(pl.String)
    untidy = labels.str.contains(f"{PADDING}|{HARD_SPACE}") | (labels != labels.str.normalize("NFC"))
    return "verbatim" if untidy.any() else "text"
