"""CSV and TSV: finds the table within the file, and leaves the parsing of its rows to DuckDB."""

import csv
import gzip
import io
import logging
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from r2pipe.columns import Needs, Use
from r2pipe.errors import DataError, UsageError
from r2pipe.formulas import QUOTED_FORMULA
from r2pipe.sources.text import TextTable
from r2pipe.templates import render

log = logging.getLogger("r2pipe")

# The semicolon comes first, so that a file of one column may hold decimal commas.
SEPARATORS = ";,\t|"
HEAD_LINES = 60
TAIL_BYTES = 16_384
COPY_CHARACTERS = 1 << 20
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    end_line: int
    separator: str
    names: list[str]
    uses: dict[str, Use]


def read_delimited(path: str, label: str, needs: Needs, encoding: str, copy: Path) -> TextTable:
    """Copies the rows to `copy` as UTF-8 with one kind of line end, which is what DuckDB's reader needs."""
    try:
        with _open(path, encoding) as file, copy.open("w", encoding="utf-8", newline="") as rows:
            head = list(islice(file, HEAD_LINES))
            if "\0" in "".join(head):
                raise UnicodeError
            header = find_header(head, label, needs)
            text = "".join(head[header.end_line :])
            while text := text + file.read(COPY_CHARACTERS) + file.readline():
                # A line of spaces is as blank as an empty one. Looking first is much quicker.
                rows.write(re.sub(r"(?m)^ +$", "", text) if " " in text and " \n" in text else text)
                text = ""
    except UnicodeError:
        raise DataError(
            f"{label} is not {encoding} text. Give its encoding, as in encoding='cp1252' (--encoding) for "
            "a CSV from Excel on Windows, or 'utf-16' for its Unicode text."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {label}: {error}") from error
    _cut_footer(copy, label, header)

    def locate(position: int, value: str) -> int | None:
        rows = enumerate(records(copy, header.separator), start=header.end_line + 1)
        return next((row for row, cells in rows if value in map(str.strip, cells[position:][:1])), None)

    relation = partial(
        render, "read/delimited", path=copy, separator=header.separator, width=len(header.names)
    )
    point_likely = header.separator == "," or len(header.names) == 1
    return TextTable(
        label, relation, header.names, header.uses, locate, "likely" if point_likely else "unknown"
    )


def _open(path: str, encoding: str) -> TextIO:
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    if path == "-":
        return io.TextIOWrapper(sys.stdin.buffer, encoding=encoding)
    if path.lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding=encoding)
    return Path(path).open(encoding=encoding)


def records(path: Path, separator: str) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", newline="") as file, suppress(csv.Error):
        yield from csv.reader(file, delimiter=separator, skipinitialspace=True)


def find_header(lines: Sequence[str], label: str, needs: Needs) -> Header:
    """The first row that names the job's columns, under whichever separator gives it the most cells."""
    rows = [row for start in range(len(lines)) for row in _readings(lines, start)]
    if not rows:
        raise DataError(f"{label} is empty.")
    with suppress(UsageError):
        needs([])
        rows = [_first_full(rows)]  # The job asks for no column by name, so only the shape can tell.
    failures = []
    # A title may be a column's name too, so rows of one cell come last.
    for row in sorted(rows, key=lambda row: (_filled(row) == 1, row.end_line, -_filled(row))):
        try:
            return replace(row, uses=needs(row.names))
        except UsageError as error:
            failures.append((sum(bool(re.search(r"[^\W\d]", name)) for name in row.names), error))
    raise UsageError(f"{label}: {max(failures, key=lambda failure: failure[0])[1]}")


def _readings(lines: Sequence[str], start: int) -> Iterator[Header]:
    """The row that starts at this line, under each separator."""
    for separator in SEPARATORS:
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            if any(names := [re.sub(QUOTED_FORMULA, r"\1", cell.strip()) for cell in next(reader)]):
                yield Header(start + reader.line_num, separator, names, {})


def _filled(row: Header) -> int:
    return sum(map(bool, row.names))


def _first_full(rows: list[Header]) -> Header:
    """The first row that is as wide as most, and has over half as many cells filled as any. A title has not."""
    shapes = Counter((row.separator, len(row.names)) for row in rows)
    several = {
        shape: count for shape, count in shapes.items() if shape[1] > 1 and 2 * count > max(shapes.values())
    }
    # Decimal commas split rows too, but not the header, so the separator that fits the most rows is right.
    shape = max(several or shapes, key=shapes.__getitem__)
    alike = [row for row in rows if (row.separator, len(row.names)) == shape]
    return next(row for row in alike if 2 * _filled(row) > max(map(_filled, alike)))


def _cut_footer(copy: Path, label: str, header: Header) -> None:
    """Drop the notes and totals below the table, and say so."""
    with copy.open("r+b") as file:
        end = file.seek(0, io.SEEK_END)
        file.seek(max(end - TAIL_BYTES, 0))
        lines = file.read().splitlines(keepends=True)[end > TAIL_BYTES :]
        rows = [
            [cell.strip() for cell in next(csv.reader([line.decode()], delimiter=header.separator))]
            for line in lines
        ]
        while rows and lines[-1].count(b'"') % 2 == 0:
            cells, line = rows.pop(), lines.pop()
            if any(cells):
                if not _is_footer(cells, rows, header):
                    break
                log.warning("%s: left out the footer %r", label, line.decode().strip())
            end -= len(line)
        file.truncate(end)


def _is_footer(cells: list[str], above: list[list[str]], header: Header) -> bool:
    width = len(header.names)
    position, first = next((i, cell) for i, cell in enumerate(cells) if cell)
    if width == 1 or position >= width or any(row[position:][:1] == [first] for row in above):
        return False
    filled = sum(map(bool, cells))
    if _TOTAL.fullmatch(first):
        return filled < width or header.uses.get(header.names[position]) not in ("key", "text")
    words = re.search(r"[^\W\d]{2}", first) is not None
    if len(cells) != width:
        return words and (filled == 1 or (len(cells) < width and bool(re.search("[ :]", first))))
    # A key whose other cells are empty looks the same, unless this is set apart or is plainly no key.
    before = above[-1] if above else header.names
    apart = not any(before) or len(before) != width or not re.search(r"[^\W\d]", before[0])
    return words and filled == 1 and position == 0 and (apart or bool(re.search(r"^[#*(]|:|( .*){3}", first)))
