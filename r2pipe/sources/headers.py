"""Finds the header, and with it the separator, among the first lines of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from r2pipe.columns import Needs, Use
from r2pipe.errors import DataError, UsageError
from r2pipe.formulas import QUOTED_FORMULA

# The semicolon comes first, so that a file of one column may hold decimal commas.
SEPARATORS = ";,\t| "
# How many rows below a header are asked about its layout.
ROWS_BELOW = 5
_UNQUOTE = re.compile(QUOTED_FORMULA).sub


@dataclass(frozen=True)
class Header:
    """It takes up `lines[start:end]`."""

    start: int
    end: int
    separator: str
    cells: list[str]
    uses: dict[str, Use] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [cell or f"column_{number}" for number, cell in enumerate(self.cells, start=1)]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_header(lines: Sequence[str], label: str, needs: Needs) -> Header:
    """The first row that names the job's columns, under whichever separator gives it the most cells."""
    rows = [row for start in range(len(lines)) for row in _readings(lines, start)]
    if not rows:
        raise DataError(f"{label} is empty.")
    with suppress(UsageError):
        needs([])
        rows = [_first_full(rows)]  # The job asks for no column by name, so only the shape can tell.
    failures = []
    # A title may be a column's name, or a sentence that has them all. So those readings come last.
    for row in sorted(rows, key=lambda row: (row.separator == " ", row.filled == 1, row.start, -row.filled)):
        try:
            return replace(row, uses=needs(row.names))
        except UsageError as error:
            failures.append((sum(bool(re.search(r"[^\W\d]", cell)) for cell in row.cells), error))
    raise UsageError(f"{label}: {max(failures, key=lambda failure: failure[0])[1]}")


def single_spaced(text: str) -> str:
    """Rows that are aligned with spaces, with one between their cells."""
    return re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)


def _readings(lines: Sequence[str], start: int) -> Iterator[Header]:
    """The row that starts at this line, under each separator."""
    for separator in SEPARATORS:
        rest = map(single_spaced, lines[start:]) if separator == " " else lines[start:]
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        try:
            cells = [_UNQUOTE(r"\1", cell.strip()) for cell in next(reader, [])]
        except csv.Error:
            continue
        header, below = Header(start, start + reader.line_num, separator, cells), []
        with suppress(csv.Error):
            below = list(islice(reader, ROWS_BELOW))
        header = _with_levels(_with_row_names(header, below, lines), below)
        if any(cells) and (separator != " " or _is_spaced(header, below)):
            yield header


def _is_spaced(header: Header, below: list[list[str]]) -> bool:
    """Words are separated by spaces too, so only rows of one width with no other separator count."""
    widths = {len(row) for row in below if row}
    return widths == {len(header.cells)} != {1} and not re.search("[;,\t|]", "".join(header.cells))


def _with_row_names(header: Header, below: list[list[str]], lines: Sequence[str]) -> Header:
    """R's write.table starts each row with its name, quoted or counting from 1, and gives that no header."""
    rows = [row for row in below if row]
    if {len(row) for row in rows} != {len(header.cells) + 1} or not any(row[-1] for row in rows):
        return header
    quoted = all(line.startswith('"') for line in (lines[header.start], lines[header.end]))
    counted = len(rows) > 2 and all(row[0] == str(number) for number, row in enumerate(rows, start=1))
    named = (quoted or counted) and len({row[0] for row in rows}) == len(rows) and header.filled > 1
    return replace(header, cells=["", *header.cells]) if named else header


def _with_levels(header: Header, below: list[list[str]]) -> Header:
    """pandas writes two levels of names as two rows, then a third with only the name of the date index."""
    if len(below) < 3 or {len(row) for row in below[:3]} != {len(header.cells)} or header.filled < 2:
        return header
    second, (index, *blanks), first_row = below[:3]
    labels_are_words = not re.search(r"\d", second[0] + index) and first_row[0][:1].isdigit()
    if not (index and all(second[1:]) and labels_are_words) or any(blanks):
        return header
    levels = [level for level in (header.cells[1:], second[1:]) if len(set(level)) > 1] or [header.cells[1:]]
    return replace(header, end=header.end + 2, cells=[index, *map("_".join, zip(*levels, strict=True))])


def _first_full(rows: list[Header]) -> Header:
    """The first row that is as wide as most, and has over half as many cells filled as any. A title has not."""
    shapes = Counter((row.separator, len(row.cells)) for row in rows)
    several = {
        shape: count for shape, count in shapes.items() if shape[1] > 1 and 2 * count > max(shapes.values())
    }
    # Decimal commas split rows too, but not the header, so the separator that fits the most rows is right.
    shape = max(several or shapes, key=lambda shape: (shape[0] != " ", shapes[shape]))
    alike = [row for row in rows if (row.separator, len(row.cells)) == shape]
    fullest = max(row.filled for row in alike)
    return next(row for row in alike if 2 * row.filled > fullest)
