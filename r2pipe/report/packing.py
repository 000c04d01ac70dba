"""Stores what the page shows of each group in little space, and in parts that it can unpack on demand.

A *form* is JSON in which Polars expressions stand for a group's values. The page gets each form once, with
{"$": id} in their places, and the values as compressed columns.
"""

import base64
import dataclasses
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

# Higher levels take three times as long, to save a twentieth.
COMPRESSION = 4
# Many groups at once are quicker to describe, but those beyond the room would be described in vain.
PARTS_PER_BATCH = 8


def filled(form: Any, value_of: Callable[[pl.Expr], Any]) -> Any:
    """The form as plain JSON, with each expression replaced."""
    if isinstance(form, pl.Expr):
        return value_of(form)
    if dataclasses.is_dataclass(form):
        form = vars(form)
    if isinstance(form, dict):
        return {key: filled(value, value_of) for key, value in form.items()}
    return [filled(value, value_of) for value in form] if isinstance(form, list) else form


def filled_from(form: Any, row: pl.DataFrame) -> Any:
    """The form with the values of this one row."""
    columns = Columns("")
    columns.refer(form)
    values = row.select(**columns.expressions).row(0, named=True)
    return filled(form, lambda expression: values[columns.id_of(expression)])


class Columns:
    """The expressions of some forms. One that is also in the `shared` columns is stored only there."""

    def __init__(self, prefix: str, *shared: "Columns") -> None:
        self._prefix = prefix
        self._ids: dict[int, str] = {key: name for other in shared for key, name in other._ids.items()}
        self.expressions: dict[str, pl.Expr] = {}

    def id_of(self, expression: pl.Expr) -> str:
        if id(expression) not in self._ids:
            self._ids[id(expression)] = name = f"{self._prefix}{len(self.expressions)}"
            self.expressions[name] = expression
        return self._ids[id(expression)]

    def refer(self, form: Any) -> Any:
        return filled(form, lambda expression: {"$": self.id_of(expression)})


def compressed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), COMPRESSION)).decode()


def _packed(values: pl.DataFrame) -> str:
    """The columns as JSON arrays. One whose values are all equal is stored as that one value."""
    same = values.select(pl.all().eq_missing(pl.all().first()).all()).row(0, named=True)
    arrays = (pl.col(name).head(1 if equal else values.height).implode() for name, equal in same.items())
    return compressed(values.select(arrays).write_ndjson())


@dataclasses.dataclass
class Store:
    """The first `rows` groups' columns, compressed in parts of `size` groups."""

    size: int = 1
    rows: int = 0
    parts: list[str] = dataclasses.field(default_factory=list)

    @property
    def bytes(self) -> int:
        return sum(len(part) + len('"",') for part in self.parts)


def stored(rows: pl.DataFrame, size: int, room: int, *columns: Columns) -> list[Store]:
    """A store for each of `columns`, all of as many rows as fit in `room` bytes together."""
    stores = [Store(size) for _ in columns]
    with ThreadPoolExecutor() as workers:
        for batch in rows.iter_slices(size * PARTS_PER_BATCH):
            values = [batch.select(**each.expressions) for each in columns]
            for parts in zip(*(workers.map(_packed, each.iter_slices(size)) for each in values), strict=True):
                if (room := room - Store(parts=list(parts)).bytes) < 0:
                    return stores
                for store, part in zip(stores, parts, strict=True):
                    store.parts.append(part)
                    store.rows = min(store.rows + size, rows.height)
    return stores
