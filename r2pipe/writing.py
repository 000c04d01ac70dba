"""Writing files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from r2pipe import scratch
from r2pipe.errors import StoreError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.folder(path.parent) as folder:
            yield (draft := folder / path.name)
            draft.replace(path)
    except OSError as error:
        raise StoreError(f'Cannot write "{path}": {error.strerror or error}') from error


def write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    tables = (frame.to_arrow() for frame in batches)
    first = next(tables)
    # Trying a dictionary on measurements would take most of the time, and never pays.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
