"""Checks every row against a pandera schema.

The rows are spooled to Parquet and each check runs on a lazy scan of all of them, so a check that
compares rows sees the whole table, while memory holds only one bit a row for each broken rule.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from r2pipe import progress
from r2pipe.columns import Needs, Use, fold, kind_of
from r2pipe.errors import ContractError, UsageError, first_line
from r2pipe.schemas.checks import validation_on
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import UNREAD
from r2pipe.templates import quote_name

log = logging.getLogger("r2pipe")

EXAMPLES = 3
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


def as_schema(contract: Any) -> pa.DataFrameSchema:
    if isinstance(contract, type) and issubclass(contract, pa.DataFrameModel):
        return contract.to_schema()
    if isinstance(contract, pa.DataFrameSchema):
        return contract
    raise UsageError("schema must be a DataFrameModel or DataFrameSchema from pandera.polars.")


def declared(schema: pa.DataFrameSchema, names: Iterable[str]) -> Iterator[tuple[str, pa.Column]]:
    """Each of these columns that the contract describes, with the description."""
    for name in names:
        for pattern, column in schema.columns.items():
            if re.search(pattern, name) if column.regex else fold(pattern) == fold(name):
                yield name, column


def dtype_of(column: pa.Column) -> Any:
    return column.dtype and column.dtype.type


def with_contract(needs: Needs, schema: pa.DataFrameSchema) -> Needs:
    """A file has no types of its own, so its columns are read as the contract declares them."""

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        return needs(columns) | {name: _use(dtype_of(column)) for name, column in declared(schema, columns)}

    return uses


def _use(dtype: Any) -> Use:
    if dtype is None:
        return "value"
    if dtype.is_integer():
        return "count"
    if dtype.is_numeric():
        # On the way through a double, a long decimal would lose digits.
        return "text" if (getattr(dtype, "precision", None) or 0) > 15 else "number"
    return "date" if dtype in (pl.Date, pl.Datetime) else "boolean" if dtype == pl.Boolean else "text"


def enforce(rows: Rows, schema: pa.DataFrameSchema) -> Rows:
    """The rows with the contract's defaults filled in. Raises ContractError if any breaks it."""
    Audit(rows, schema).require_valid()
    return rows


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
        schema, read = self._schema, pl.lit(True)
        spelled = {fold(name): name for name in schema.columns}
        labelled = {
            name: dtype for name, dtype in self._rows.dtypes.items() if name in self.table.collect_schema()
        }
        given = self.table.cast(labelled).rename(lambda name: spelled.get(fold(name), name))  # type: ignore[arg-type]
        if UNREAD in self._rows.types:
            read = pl.col(UNREAD).is_null()
            yield from self._marked(given, None, "to parse", ~read)

        table = given.drop(ROW, UNREAD, strict=False)
        columns = list(declared(schema, table.collect_schema()))
        for name, column in columns:
            if dtype_of(column) is not None and (self._rows.from_text or column.coerce or schema.coerce):
                cast, lost = _coerced(_column(name), table.collect_schema()[name], dtype_of(column))
                yield from self._marked(given, name, f"dtype({column.dtype})", lost)
                table = table.with_columns(cast)
        if structural := list(_structure(schema, table)):
            yield from structural
            return

        for name, column in columns:
            own = _column(name)
            if not column.nullable:
                missing = own.fill_nan(None) if given.collect_schema()[name].is_float() else own
                yield from self._marked(given, name, "not_null", missing.is_null() & read)
            if column.unique and _may_repeat(table, [name]):
                yield from self._marked(table, name, "unique", own.is_duplicated() & own.is_not_null())
            for check in column.checks:
                yield from self._checked(table, name, check)
        unique = schema.unique or []
        for names in [unique] if unique and isinstance(unique[0], str) else unique:
            if _may_repeat(table, names):
                yield from self._marked(table, names, "unique", pl.struct(_column(names)).is_duplicated())
        for check in schema.checks:
            yield from self._checked(table, None, check)

    def _checked(self, table: pl.LazyFrame, name: str | None, check: pa.Check) -> Iterator[Breach]:
        passed = check(table, name).check_output.collect().to_series()
        for breach in self._marked(table, name, check.error or check.name or "check", ~passed):
            if check.raise_warning:
                log.warning("%s: %s", self._rows.label, breach)
            else:
                yield breach

    def _marked(
        self, table: pl.LazyFrame, names: str | Sequence[str] | None, check: str, broken: pl.Expr | pl.Series
    ) -> Iterator[Breach]:
        rows = table.select(broken).collect().to_series() if isinstance(broken, pl.Expr) else broken
        if not rows.any():
            return
        columns = [names] if isinstance(names, str) else list(names or ())
        rule = f"{', '.join(columns) or 'the table'} fails {check}"
        if len(rows) != self._height:
            yield Breach(rule)
            return
        first = table.select(_column(columns)).filter(rows).head(100).collect() if columns else pl.DataFrame()
        examples = first.unique(maintain_order=True).head(EXAMPLES).rows() if columns else []
        yield Breach(rule, rows.fill_null(False), [row[0] if len(row) == 1 else row for row in examples])


def _column(names: str | Sequence[str]) -> pl.Expr:
    return pl.selectors.by_name(names).as_expr()  # pl.col would take "^a$" for a pattern.


def _may_repeat(table: pl.LazyFrame, names: Sequence[str]) -> bool:
    """Counting hashes takes a fraction of the time and memory that marking the duplicates does."""
    return bool(table.select(pl.struct(_column(names)).hash().n_unique() < pl.len()).collect().item())


def _coerced(column: pl.Expr, given: pl.DataType, wanted: Any) -> tuple[pl.Expr, pl.Expr]:
    """The column as another type, and the rows that do not survive that: 1.5 is no integer, nor noon a date."""
    cast = column.cast(wanted, strict=False)
    narrowing = (given.is_float() and wanted.is_integer()) or (given == pl.Datetime and wanted == pl.Date)
    survives = cast.cast(given).eq_missing(column) if narrowing else cast.is_not_null()
    return cast, column.is_not_null() & ~survives


def _structure(schema: pa.DataFrameSchema, table: pl.LazyFrame) -> Iterator[Breach]:
    """Missing, extra and mistyped columns, as pandera words them."""
    try:
        with validation_on("SCHEMA_ONLY"):
            schema.validate(table.clear().collect(), lazy=True)
    except SchemaErrors as errors:
        yield from (Breach(first_line(error)) for error in errors.schema_errors)
