"""Has pandera check every row against a contract.

The rows are spooled to Parquet and pandera validates a lazy scan of all of them, so a check that compares
rows sees the whole table. Uniqueness and coercion are done here: for the one pandera would load every row,
and in the other it would take 1.5 for the integer 1.
"""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.constants import CHECK_OUTPUT_KEY
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors, SchemaWarning

from r2pipe import progress
from r2pipe.columns import fold, kind_of
from r2pipe.errors import ContractError, first_line
from r2pipe.schemas.checks import validation_on
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import UNREAD
from r2pipe.templates import quote_name

log = logging.getLogger("r2pipe")

EXAMPLES = 3
# The examples are taken from this many offenders. pandera would otherwise keep them all.
OFFENDERS = 100
# A column that quarantine adds to number the rows. Like UNREAD, it is no business of the contract's.
ROW = "r2pipe_row"


@dataclass(frozen=True)
class Breach:
    """A broken rule. `rows` marks the offenders, and is None if the table as a whole breaks it."""

    rule: str
    rows: pl.Series | None = None
    examples: Sequence[Any] = ()

    def __str__(self) -> str:
        if self.rows is None:
            return self.rule
        count = int(self.rows.sum())
        shown = ", ".join("NULL" if value is None else repr(value) for value in self.examples)
        return f"{self.rule} in {count:,} row{'s' * (count != 1)}" + (f", such as {shown}" if shown else "")


def declared(schema: pa.DataFrameSchema, names: Iterable[str]) -> Iterator[tuple[str, pa.Column]]:
    """Each of these columns that the contract describes, with the description."""
    for name in names:
        for pattern, column in schema.columns.items():
            if re.search(pattern, name) if column.regex else fold(pattern) == fold(name):
                yield name, column


def dtype_of(column: pa.Column) -> Any:
    return column.dtype and column.dtype.type


class Audit:
    """The rows' breaches of a contract. The spooled rows, `table`, last as long as the engine."""

    def __init__(self, rows: Rows, schema: pa.DataFrameSchema) -> None:
        progress.announce(f"Checking {rows.label}")
        self._rows, self._schema = rows, schema
        self.table = self._spooled()
        self._height = self.table.select(pl.len()).collect().item()
        try:
            self.breaches = list(self._breaches())
        except pl.exceptions.PolarsError as error:
            raise ContractError(f"A check on {rows.label} cannot run: {first_line(error)}") from error

    def require_valid(self) -> None:
        if self.breaches:
            broken = "; ".join(map(str, self.breaches))
            raise ContractError(f"The contract of {self._rows.label} is broken: {broken}.")

    def _spooled(self) -> pl.LazyFrame:
        """Only the columns that a check can see. Those of types that Polars may lack come as text."""
        rows, schema = self._rows, self._schema
        described = dict(declared(schema, rows.types))
        sees_all = schema.checks or schema.strict or schema.unique or not described
        columns = (
            f"CAST({quote_name(name)} AS VARCHAR) AS {quote_name(name)}"
            if kind == "text" or (kind == "other" and name not in described)
            else quote_name(name)
            for name, kind in ((name, kind_of(sql_type)) for name, sql_type in rows.types.items())
            if sees_all or name in (*described, ROW, UNREAD)
        )
        return replace(
            rows, relation=f"(SELECT {', '.join(columns)} FROM {rows.relation}) AS audited"
        ).spooled()

    def _breaches(self) -> Iterator[Breach]:
        schema, spelled = self._schema, {fold(name): name for name in self._schema.columns}
        labelled = {
            name: dtype for name, dtype in self._rows.dtypes.items() if name in self.table.collect_schema()
        }
        given = self.table.cast(labelled).rename(lambda name: spelled.get(fold(name), name))  # type: ignore[arg-type]
        table = given.drop(ROW, UNREAD, strict=False)
        columns = list(declared(schema, table.collect_schema()))
        lost = (
            list(self._marked(given, [], "to parse", pl.col(UNREAD).is_not_null()))
            if UNREAD in self._rows.types
            else []
        )
        for name, column in columns:
            if dtype_of(column) is not None and (self._rows.from_text or column.coerce or schema.coerce):
                cast, fails = _coerced(_column([name]), table.collect_schema()[name], dtype_of(column))
                lost += self._marked(given, [name], f"dtype({column.dtype})", fails)
                table = table.with_columns(cast)
        yield from lost

        errors = self._pandera_errors(table)
        if structural := [
            error for error in errors if error.check_output is None and not isinstance(error.check, pa.Check)
        ]:
            yield from (Breach(first_line(error)) for error in structural)
            return
        for error in errors:
            yield from self._breach_of(
                error, table, [breach.rows for breach in lost if breach.rows is not None]
            )
        unique = schema.unique or []
        for names in [unique] if unique and isinstance(unique[0], str) else unique:
            yield from self._repeats(table, names, pl.lit(True))
        for name in (name for name, column in columns if column.unique):
            yield from self._repeats(table, [name], _column([name]).is_not_null())

    def _pandera_errors(self, table: pl.LazyFrame) -> list[SchemaError]:
        schema = deepcopy(self._schema)
        for part in (schema, *schema.columns.values()):
            part.coerce = part.drop_invalid_rows = False
            part.unique = None
            for check in part.checks:
                check.n_failure_cases = OFFENDERS
        errors = []
        with validation_on(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SchemaWarning)
            try:
                schema.validate(table, lazy=True)
            except SchemaErrors as failure:
                errors = failure.schema_errors
        for warning in (each for each in caught if each.category is SchemaWarning):
            log.warning("%s: %s", self._rows.label, warning.message)
        return errors

    def _breach_of(
        self, error: SchemaError, table: pl.LazyFrame, lost: Sequence[pl.Series]
    ) -> Iterator[Breach]:
        """`lost` marks the rows with a value that became NULL here, which have their reason already."""
        if error.reason_code == SchemaErrorReason.CHECK_ERROR:
            raise ContractError(f"A check on {self._rows.label} cannot run: {error.failure_cases}")
        names = list(getattr(error.failure_cases, "columns", [error.schema.name])) * isinstance(
            error.schema, pa.Column
        )
        broken = ~error.check_output[CHECK_OUTPUT_KEY]
        if isinstance(check := error.check, pa.Check):
            return self._marked(table, names, check.error or check.name or "check", broken)
        for rows in lost:
            broken &= ~rows
        return self._marked(table, names, "not_null", broken)

    def _repeats(self, table: pl.LazyFrame, names: Sequence[str], counts: pl.Expr) -> Iterator[Breach]:
        # Counting hashes takes a fraction of the time and memory that marking the duplicates does.
        key = pl.struct(_column(names))
        if table.select(key.hash().n_unique() < pl.len()).collect().item():
            yield from self._marked(table, names, "unique", key.is_duplicated() & counts)

    def _marked(
        self, table: pl.LazyFrame, names: Sequence[str], check: str, broken: pl.Expr | pl.Series
    ) -> Iterator[Breach]:
        rows = table.select(broken).collect().to_series() if isinstance(broken, pl.Expr) else broken
        if not rows.any():
            return
        rule = f"{', '.join(names) or 'the table'} fails {check}"
        if len(rows) != self._height:
            yield Breach(rule)
            return
        first = (
            table.select(_column(names)).filter(rows).head(OFFENDERS).collect() if names else pl.DataFrame()
        )
        examples = first.unique(maintain_order=True).head(EXAMPLES).rows() if names else []
        yield Breach(rule, rows.fill_null(False), [row[0] if len(row) == 1 else row for row in examples])


def _column(names: Sequence[str]) -> pl.Expr:
    return pl.selectors.by_name(names).as_expr()  # pl.col would take "^a$" for a pattern.


def _coerced(column: pl.Expr, given: pl.DataType, wanted: Any) -> tuple[pl.Expr, pl.Expr]:
    """The column as another type, and the rows that do not survive that: 1.5 is no integer, nor noon a date."""
    cast = column.cast(wanted, strict=False)
    narrowing = (given.is_float() and wanted.is_integer()) or (given == pl.Datetime and wanted == pl.Date)
    survives = cast.cast(given).eq_missing(column) if narrowing else cast.is_not_null()
    return cast, column.is_not_null() & ~survives
