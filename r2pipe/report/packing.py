"""Stores what the page shows of each group in little space, and in parts that it can unpack on demand.

A *form* is JSON in which Polars expressions stand for a group's values. The page gets each form once, with
{"$": id} in their places, and the values as compressed columns.
"""

import base64
import dataclasses
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

# Higher levels take three times as long, to save a twentieth.
COMPRESSION = 4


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

    def packed(self, rows: pl.DataFrame) -> str:
        """The columns for these rows. One whose values are all equal is stored as that one value."""
        columns = [
            (column.head(1) if column.eq_missing(column.head(1)).all() else column).implode()
            for column in rows.select(**self.expressions)
        ]
        return compressed(pl.DataFrame(columns).write_ndjson())


def compressed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), COMPRESSION)).decode()


def within(room: int, rows: pl.DataFrame, size: int, stores: Sequence[Columns]) -> Iterator[list[str]]:
    """Each store's columns for `size` rows at a time, for as long as they fit in `room` bytes."""
    workers = ThreadPoolExecutor(2)
    try:
        for parts in workers.map(
            lambda part: [store.packed(part) for store in stores], rows.iter_slices(size)
        ):
            # Each part is quoted in a list.
            if (room := room - sum(len(part) + 3 for part in parts)) < 0:
                return
            yield parts
    finally:
        workers.shutdown(cancel_futures=True)
