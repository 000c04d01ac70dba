"""CSV and TSV: cuts the table out of the file, and leaves the parsing of its rows to DuckDB."""

import csv
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

from r2pipe.columns import Needs
from r2pipe.errors import DataError
from r2pipe.reading import Reading
from r2pipe.sources.headers import Header, find_header, single_spaced
from r2pipe.sources.text import Row, TextTable

log = logging.getLogger("r2pipe")

HEAD_LINES = 60
TAIL_BYTES = 16_384
COPY_CHARACTERS = 1 << 20


class DelimitedReader:
    """Reads the files of one job. They mostly start alike, so it remembers the last header."""

    def __init__(self, needs: Needs, reading: Reading) -> None:
        self._needs, self._encoding = needs, reading.encoding
        self._first, self._last = reading.lines or (1, None)
        self._known: tuple[list[str], Header] | None = None

    def read(self, path: str, label: str, copy: Path, *, from_sheet: bool = False) -> TextTable:
        """Copies the rows to `copy` as UTF-8 with one kind of line end, which is what DuckDB's reader needs."""
        try:
            with _open(path, self._encoding) as file, copy.open("w", encoding="utf-8", newline="") as out:
                head = list(islice(islice(file, self._first - 1, self._last), HEAD_LINES))
                header = self._header(head, label)
                left = self._last and self._last - self._first + 1 - len(head)
                out.write(_without_padding("".join(head[header.end :]), header))
                out.writelines(_without_padding(text, header) for text in _chunks(file, left))
        except UnicodeError:
            raise DataError(
                f"{label} is not {self._encoding} text. Give its encoding, as in encoding='cp1252' "
                "(--encoding) for a CSV from Excel on Windows, or 'utf-16' for its Unicode text."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"Cannot read {label}: {error}") from error
        if self._last is None:
            _cut_notes(copy, label, header)

        def line_after(count: int) -> int:
            """A sheet's row is one line, though its cells may have several."""
            return self._first + (len(list(csv.reader(head[:count]))) if from_sheet else count)

        def rows() -> Iterator[Row]:
            skipped = line_after(header.end) - 1
            with copy.open(encoding="utf-8", newline="") as file, suppress(csv.Error):
                reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True)
                for number, cells in enumerate(reader, start=skipped + 1):
                    yield Row(number, number if from_sheet else skipped + reader.line_num, cells)

        # R puts quotes around all names and text, and none around the NA of a missing value.
        quotes_text = head[header.start].count('"') >= 2 * header.filled and all(
            '"' in line for line in head[header.end :] if line.strip() and "NA" not in line
        )
        options = {"separator": header.separator, "width": len(header.cells), "quotes_text": quotes_text}
        point_likely = header.separator in ", " or len(header.cells) == 1
        return TextTable(
            label=label,
            path=str(copy),
            template="read/delimited",
            options=options,
            header=header.names,
            uses=header.uses,
            rows=rows,
            decimal_point="certain" if from_sheet else "likely" if point_likely else "unknown",
            header_line=line_after(header.start),
        )

    def _header(self, head: list[str], label: str) -> Header:
        if "\0" in "".join(head):
            raise UnicodeError
        if self._known is None or head[: len(self._known[0])] != self._known[0]:
            shown = label if self._first == 1 else f"{label} from line {self._first}"
            header = find_header(head, shown, self._needs)
            self._known = head[: header.end], header
        return self._known[1]


def _open(path: str, encoding: str) -> TextIO:
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    if path == "-":
        return io.TextIOWrapper(sys.stdin.buffer, encoding=encoding)
    if path.lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding=encoding)
    return Path(path).open(encoding=encoding)


def _chunks(file: TextIO, lines: int | None) -> Iterator[str]:
    """The next lines, or else the rest of the file, in pieces that end with a line."""
    if lines is None:
        return iter(lambda: file.read(COPY_CHARACTERS) + file.readline(), "")
    return islice(file, lines)


def _without_padding(text: str, header: Header) -> str:
    if header.separator == " ":
        return single_spaced(text)
    # A line of spaces is as blank as an empty one. Looking first is much quicker.
    return re.sub(r"(?m)^ +$", "", text) if " " in text and " \n" in text else text


def _cut_notes(copy: Path, label: str, header: Header) -> None:
    """Drop the notes below the table, and say so."""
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
                if not _is_note(cells, rows, header):
                    break
                log.warning("%s: left out the footer %r", label, line.decode().strip())
            end -= len(line)
        file.truncate(end)


def _is_note(cells: list[str], above: list[list[str]], header: Header) -> bool:
    width = len(header.cells)
    position, first = next((i, cell) for i, cell in enumerate(cells) if cell)
    if width == 1 or position >= width or not re.search(r"[^\W\d]{2}", first):
        return False
    if any(row[position:][:1] == [first] for row in above):
        return False
    filled = sum(map(bool, cells))
    if len(cells) != width:
        return filled == 1 or (len(cells) < width and bool(re.search("[ :]", first)))
    # A key whose other cells are empty looks the same, unless this is set apart or is plainly no key.
    before = above[-1] if above else header.cells
    apart = not any(before) or len(before) != width or not re.search(r"[^\W\d]", before[0])
    return filled == 1 and position == 0 and (apart or bool(re.search(r"^[#*(]|:|( .*){3}", first)))
