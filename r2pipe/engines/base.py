"""What r2pipe asks of a database. Engines execute and transfer; no statistics live here."""

import logging
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import polars as pl
import polars.selectors as cs
from sqlglot import exp

from r2pipe import scratch
from r2pipe.engines.dialects import Dialect
from r2pipe.errors import EngineError, UsageError, first_line
from r2pipe.settings import Resources
from r2pipe.templates import quote_name, render
from r2pipe.writing import write_parquet

if TYPE_CHECKING:
    from r2pipe.engines.publishing.base import Publisher

log = logging.getLogger("r2pipe.sql")

BATCH_ROWS = 250_000

# Neither PostgreSQL nor Spark has unsigned integers, or a type for a column of nothing but NULLs.
SIGNED = {
    pl.UInt8: pl.Int16,
    pl.UInt16: pl.Int32,
    pl.UInt32: pl.Int64,
    pl.UInt64: pl.Decimal(20, 0),
    pl.Null: pl.String,
}
# The numbers that stand for an infinite date or time in a frame, as DuckDB hands them over.
INFINITE: dict[type[pl.DataType], int] = {pl.Date: 2**31 - 1, pl.Datetime: 2**63 - 1}

# The last sentence of the comment on everything that r2pipe makes.
MANAGED = r"Managed by r2pipe \((.*)\)\.$"

ObjectKind = Literal["table", "view", "macro"]


@dataclass(frozen=True)
class Name:
    """An object that r2pipe writes. `schema` may start with a catalog and a dot, and None is the current one."""

    base: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.base}" if self.schema else self.base

    @property
    def sql(self) -> str:
        """The name as the user gave it, for a query that someone else will run."""
        qualifiers = self.schema.split(".") if self.schema else []
        return ".".join(map(quote_name, [*qualifiers, self.base]))

    def sibling(self, base: str) -> "Name":
        return Name(base, self.schema)


@dataclass(frozen=True)
class Existing:
    kind: ObjectKind
    comment: str

    @property
    def owner(self) -> str | None:
        """What in r2pipe made this, as the last sentence of its comment says; None if someone else did."""
        found = re.search(MANAGED, self.comment)
        return found[1] if found else None


def with_printable_dates(frame: pl.DataFrame) -> pl.DataFrame:
    """An infinite date or time as the last or first that Python has, since Polars can print no later one."""
    for column in frame.select(cs.date() | cs.datetime(["ms", "us"])):
        most, ends = INFINITE[column.dtype.base_type()], pl.Series([datetime.min, datetime.max])
        numbers = column.to_physical().replace([-most, most], ends.cast(column.dtype).to_physical())
        frame = frame.with_columns(numbers.cast(column.dtype))
    return frame


class Engine(ABC):
    """SQL given to an engine is in DuckDB's dialect, unless a method says that it is native."""

    dialect: ClassVar[Dialect]
    driver_errors: ClassVar[tuple[type[Exception], ...]]
    resources = Resources()  # The limits that the caller set, where the engine applies them.

    def __init__(self) -> None:
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @contextmanager
    def scope(self) -> Iterator[Self]:
        """Inside, temporary relations last only as long as the block."""
        outer, self.cleanup = self.cleanup, ExitStack()
        try:
            with self.cleanup:
                yield self
        finally:
            self.cleanup = outer

    def at_close(self, native: str) -> None:
        def run() -> None:
            # In a caller's failed transaction nothing runs, and its rollback will tidy up.
            with suppress(EngineError):
                self.execute_native(native)

        self.cleanup.callback(run)

    def scratch_file(self, name: str) -> Path:
        return self.cleanup.enter_context(scratch.folder()) / name

    # Running statements

    @abstractmethod
    def _fetch(self, native: str) -> pl.DataFrame: ...

    @abstractmethod
    def _execute(self, native: str) -> None: ...

    def translate(self, sql: str) -> str:
        return self.dialect.translate(sql)

    def tuned_for(self, n_rows: float, n_terms: int) -> AbstractContextManager[None]:
        """Inside, the session suits a pass of this size."""
        return nullcontext()

    def explain_error(self, error: Exception) -> str:
        return first_line(error)

    @contextmanager
    def running(self, native: str) -> Iterator[None]:
        log.debug("%s", native)
        try:
            yield
        except self.driver_errors as error:
            raise EngineError(self.explain_error(error), native) from error

    def fetch_native(self, native: str) -> pl.DataFrame:
        with self.running(native):
            return self._fetch(native)

    def execute_native(self, native: str) -> None:
        with self.running(native):
            self._execute(native)

    def query(self, sql: str) -> pl.DataFrame:
        return self.fetch_native(self.translate(sql))

    def value(self, sql: str) -> Any:
        """The result of a query that gives one row of one column."""
        return self.query(sql).item()

    def execute(self, sql: str) -> None:
        self.execute_native(self.translate(sql))

    def render(self, template: str, /, **context: Any) -> str:
        return render(template, dialect=self.dialect, **context)

    def run(self, template: str, /, **context: Any) -> pl.DataFrame:
        return self.query(self.render(template, **context))

    def frame(self, sql: str) -> Any:
        """If the dialect has lazy frames, the query as one. It outlives this engine's temporary relations."""
        raise NotImplementedError

    def batches(self, sql: str, rows: int) -> Iterator[pl.DataFrame]:
        """The result in order, up to `rows` at a time; at least one frame, so that its types are known."""
        yield from self._batches(self.translate(sql), rows)

    @abstractmethod
    def _batches(self, native: str, rows: int) -> Iterator[pl.DataFrame]: ...

    def save(self, sql: str, path: Path) -> None:
        """Write the result to a local Parquet file, in bounded memory."""
        with path.open("wb") as file:
            write_parquet(self.batches(sql, BATCH_ROWS), file)

    @abstractmethod
    def describe(self, sql: str) -> dict[str, str]:
        """A query's columns, with their types as DuckDB spells them."""

    # Temporary relations, which are gone when the engine closes

    @staticmethod
    def temporary_name() -> str:
        return f"r2pipe_tmp_{secrets.token_hex(6)}"

    @abstractmethod
    def upload(self, frame: pl.DataFrame) -> str: ...

    def register(self, frame: Any) -> str:
        """A relation that reads a frame of the engine's own kind in place."""
        raise UsageError(f"A {type(frame).__name__} cannot be read on {self.dialect.name}.")

    def load(self, frame: pl.LazyFrame) -> str:
        """Like `upload`, for rows that may not fit in memory."""
        return self.upload(frame.collect())

    @abstractmethod
    def materialize(self, sql: str) -> str: ...

    @abstractmethod
    def view(self, native: str) -> str: ...

    def source(self, relation: str) -> str:
        """A relation with the rows that a user's view shows to the user, whatever r2pipe has set since."""
        return relation

    def unrounded(self, relation: str, keys: Sequence[str], others: Sequence[str]) -> str:
        """The relation, with types that hold every digit of these keys, and of those others that are whole."""
        return relation

    # What is stored

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Inside, every query sees the same rows."""

    @abstractmethod
    def is_table(self, table: exp.Table) -> bool:
        """Whether it is stored, unlike a view, which may be costly or give other rows each time."""

    @property
    @abstractmethod
    def publisher(self) -> "Publisher": ...
