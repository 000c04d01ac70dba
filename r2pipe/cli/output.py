"""Standard output and output files: rows as a table, CSV, JSON or Parquet."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import polars as pl
from rich.cells import cell_len

from r2pipe.cli.options import Format
from r2pipe.cli.terminal import printable, tell
from r2pipe.errors import UsageError
from r2pipe.formulas import quote_formulas
from r2pipe.writing import replacing, write_parquet

TERMINAL_ROWS = 25


def show(frame: pl.DataFrame, format: Format, columns: Sequence[str] | None = None) -> None:
    """Print the rows. A table is for reading, so it may show only `columns`."""
    stream([frame[list(columns)] if columns and format == Format.table else frame], format)


def stream(batches: Iterable[pl.DataFrame], format: Format) -> None:
    sys.stdout.flush()
    if format == Format.table:
        _write_table(batches)
    else:
        (_write_csv if format == Format.csv else _write_json)(batches, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def save(batches: Iterable[pl.DataFrame], path: Path) -> None:
    writers = {".csv": _write_csv, ".parquet": write_parquet, ".json": _write_json}
    if path.suffix.lower() not in writers:
        raise UsageError(f'--output must end in {", ".join(writers)}, and "{path}" does not.')
    with replacing(path) as draft, draft.open("wb") as file:
        writers[path.suffix.lower()](batches, file)


def _write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for number, frame in enumerate(batches):
        names = quote_formulas(pl.Series(frame.columns))
        cells = [quote_formulas(_flat(column)).alias(name) for column, name in zip(frame, names, strict=True)]
        pl.DataFrame(cells).write_csv(file, include_header=number == 0)


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(
            [None if value is None else str(value) for value in column.to_list()], dtype=pl.String
        )
    return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column


def _write_json(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    opening = b"["
    for frame in batches:
        if frame.height:
            plain = pl.DataFrame(
                [_flat(each).alias(each.name) if each.dtype == pl.Binary else each for each in frame]
            )
            file.write(opening + plain.write_json()[1:-1].encode())
            opening = b","
    file.write(b"[]\n" if opening == b"[" else b"]\n")


def _write_table(batches: Iterable[pl.DataFrame]) -> None:
    total, limit = 0, TERMINAL_ROWS if sys.stdout.isatty() else None
    for frame in batches:
        if limit is None or not total:
            print("\n".join(_table_lines(frame[:limit])[2 if total else 0 :]))
        total += frame.height
    if limit and total > limit:
        tell(f"… and {total - limit:,} more rows. Use --format csv to get them all.")


def _table_lines(frame: pl.DataFrame) -> list[str]:
    columns = []
    for column in frame:
        cells = [printable(column.name), *map(_cell, column.to_list())]
        widths = [cell_len(cell) for cell in cells]
        widest, right = max(widths), column.dtype.is_numeric()
        padded = [
            " " * (widest - width) + cell if right else cell + " " * (widest - width)
            for cell, width in zip(cells, widths, strict=True)
        ]
        columns.append([padded[0], "-" * widest, *padded[1:]])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return "NULL" if value is None else printable(str(value))
