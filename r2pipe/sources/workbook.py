"""Excel workbooks. A sheet becomes a CSV file, so titles, footers and text numbers are read the same way."""

from collections.abc import Iterable
from pathlib import Path

import fastexcel
import polars as pl

from r2pipe.columns import Needs
from r2pipe.errors import DataError, R2PipeError, UsageError, first_line, suggest
from r2pipe.reading import Reading
from r2pipe.sources.delimited import DelimitedReader
from r2pipe.sources.text import TextTable


def read_workbook(path: str, label: str, needs: Needs, reading: Reading, copy: Path) -> TextTable:
    """The named sheet, or else the only one that has the job's columns."""
    found: dict[str, TextTable] = {}
    failures: list[R2PipeError] = []
    sheet, (first, last) = reading.sheet, reading.lines or (1, None)
    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise UsageError(f'{label} has no sheet "{sheet}". {suggest(sheet, book.sheet_names)}')
        for number, name in enumerate(book.sheet_names if sheet is None else [sheet]):
            text = copy.with_suffix(f".{number}.csv")
            cells = pl.DataFrame(_cells(book, name))[:last]
            # A cell may have several lines, so the rows are cut here, and those above keep their numbers.
            pl.concat([cells.clear(first - 1), cells[first - 1 :]]).write_csv(text, include_header=False)
            reader = DelimitedReader(needs, Reading(lines=(first, None)))
            try:
                found[name] = reader.read(str(text), label, text.with_suffix(".rows"), from_sheet=True)
            except R2PipeError as error:
                failures.append(error)
    except fastexcel.FastExcelError as error:
        raise DataError(f"Cannot read {label} as a workbook: {first_line(error)}") from error
    if len(found) > 1:
        names = ", ".join(f'"{name}"' for name in found)
        raise UsageError(f"{label} has these columns on the sheets {names}. Choose one with sheet (--sheet).")
    if not found:
        raise max(failures, key=lambda error: (isinstance(error, UsageError), "Did you mean" in str(error)))
    return found.popitem()[1]


def _cells(book: fastexcel.ExcelReader, sheet: str) -> Iterable[pl.Series]:
    """Each column as text. The reader rounds numbers to 9 decimals in text, so those are read again."""
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return [
        number.cast(pl.String).zip_with(
            (text.cast(pl.Float64, strict=False) != number).fill_null(False), text
        )
        for text, number in zip(texts, numbers, strict=True)
    ]
