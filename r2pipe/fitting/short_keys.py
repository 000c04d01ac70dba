"""Lets DuckDB read a frame's short text keys as UUIDs, which it groups and joins twice as fast.

Arrow holds a short text whole in its 16-byte view: the length, the bytes, and then zeros. So two views are
equal exactly when their texts are, and a column of views is a column of UUIDs without any copying.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
import pyarrow as pa

from r2pipe.design import Column, Key
from r2pipe.engines.duckdb import to_arrow
from r2pipe.sources.rows import Rows

LONGEST_BYTES = 12
# On fewer rows there is nothing to gain.
MIN_ROWS = 200_000


def with_uuids(rows: Rows, keys: Sequence[Key]) -> tuple[Rows, dict[str, Column]]:
    """The rows with one more column for each short key, and those columns by the key's name in queries."""
    if (frame := rows.frame) is None or frame.height < MIN_ROWS:
        return rows, {}
    short = {f"g{i}": key.column.name for i, key in enumerate(keys) if _is_short(frame[key.column.name])}
    if not short:
        return rows, {}
    table = to_arrow(frame)
    stand_ins = {g: Column(name=rows.engine.temporary_name(), type="UUID", alias=f"{g}_uuid") for g in short}
    for g, name in short.items():
        table = table.append_column(stand_ins[g].name, pa.chunked_array(map(_as_uuids, table[name].chunks)))
    return replace(rows, relation=rows.engine.register(table)), stand_ins


def as_text(name: str) -> pl.Expr:
    """The key behind a result's column of UUIDs."""
    view = pl.col(name).str.replace_all("-", "", literal=True).str.decode("hex")
    return view.bin.slice(4, view.bin.head(4).bin.reinterpret(dtype=pl.Int32)).cast(pl.String)


def _is_short(key: pl.Series) -> bool:
    if key.dtype != pl.String:
        return False
    fits = pl.first().str.len_bytes().max().fill_null(0) <= LONGEST_BYTES
    # One long text settles it, and the first rows usually have one.
    return all(part.to_frame().lazy().select(fits).collect().item() for part in (key.head(1000), key))


def _as_uuids(texts: pa.StringViewArray) -> pa.Array:
    validity, views, *_ = texts.buffers()
    return pa.Array.from_buffers(pa.uuid(), len(texts), [validity, views], offset=texts.offset)
