"""Checks every row against a pandera schema.

The rows are spooled to Parquet and each check runs on a lazy scan of all of them, so a check that
compares rows sees the whole table, while memory holds only one bit a row for each broken rule.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from r2pipe import progress
from r2pipe.columns import Needs, Use, fold
from r2pipe.errors import ContractError, UsageError, first_line
from r2pipe.schemas.checks import validation_on
from r2pipe.sources.rows import Rows

log = logging.getLogger("r2pipe")

EXAMPLES = 3
REASON = "reject_reason"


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


def with_contract(needs: Needs, schema: pa.DataFrameSchema) -> Needs:
    """A file has no types of its own, so its columns are read as the contract declares them."""
    declared = {fold(name): _use(column.dtype) for name, column in schema.columns.items()}

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        return needs(columns) | {name: declared[fold(name)] for name in columns if fold(name) in declared}

    return uses


def _use(declared: Any) -> Use:
    dtype = getattr(declared, "type", None)
    if dtype is None:
        return "value"
    if dtype.is_numeric():
        return "number"
    return "date" if dtype.is_temporal() else "boolean" if dtype == pl.Boolean else "text"


class Audit:
    """The rows' breaches of a contract. The spooled rows last as long as the engine."""

    def __init__(self, rows: Rows, schema: pa.DataFrameSchema) -> None:
        progress.announce(f"Checking {rows.label}")
        self._label = rows.label
        self.table = rows.spooled()
        self._height = self.table.select(pl.len()).collect().item()
        try:
            self.breaches = list(self._breaches(schema, rows))
        except pl.exceptions.PolarsError as error:
            raise ContractError(f"A check on {self._label} cannot run: {first_line(error)}") from error

    def require_valid(self) -> None:
        if self.breaches:
            raise ContractError(
                f"The contract of {self._label} is broken: {'; '.join(map(str, self.breaches))}."
            )

    def split(self) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """The valid rows, and the others with their reason."""
        marks = {breach.rule: breach.rows for breach in self.breaches if breach.rows is not None}
        if len(marks) < len(self.breaches):
            self.require_valid()  # No choice of rows would mend it.
        flags = (
            pl.DataFrame(marks) if marks else pl.DataFrame({"": pl.repeat(False, self._height, eager=True)})
        )
        invalid = flags.select(pl.any_horizontal(pl.all())).to_series()
        reasons = flags.filter(invalid).select(
            pl.concat_str(
                [pl.when(pl.nth(i)).then(pl.lit(rule)) for i, rule in enumerate(flags.columns)],
                separator="; ",
                ignore_nulls=True,
            )
        )
        reason = REASON
        while reason in map(fold, self.table.collect_schema()):
            reason += "_"
        return self.table.filter(~invalid), self.table.filter(invalid).with_columns(
            reasons.to_series().alias(reason)
        )

    def _breaches(self, schema: pa.DataFrameSchema, rows: Rows) -> Iterator[Breach]:
        spelled = {fold(name): name for name in schema.columns}
        table = self.table.cast(dict(rows.dtypes)).rename(lambda name: spelled.get(fold(name), name))  # type: ignore[arg-type]
        names = table.collect_schema().names()
        columns = [
            (name, column)
            for pattern, column in schema.columns.items()
            for name in (
                table.select(pl.selectors.matches(pattern)).collect_schema() if column.regex else [pattern]
            )
            if name in names
        ]
        for name, column in columns:
            if column.dtype is not None and (rows.from_text or column.coerce or schema.coerce):
                own = pl.selectors.by_name(name).as_expr()
                cast = own.cast(column.dtype.type, strict=False)
                exact = (
                    own == cast
                    if column.dtype.type.is_integer() and table.collect_schema()[name].is_float()
                    else True
                )
                yield from self._marked(
                    table, name, f"dtype({column.dtype})", own.is_not_null() & ~(cast.is_not_null() & exact)
                )
                table = table.with_columns(cast)
        if structural := list(_structure(schema, table)):
            yield from structural
            return

        for name, column in columns:
            own = pl.selectors.by_name(name).as_expr()
            if not column.nullable:
                missing = own.fill_nan(None) if table.collect_schema()[name].is_float() else own
                yield from self._marked(table, name, "not_null", missing.is_null())
            if column.unique:
                yield from self._marked(table, name, "unique", own.is_duplicated())
            for check in column.checks:
                yield from self._checked(table, name, check)
        unique = schema.unique or []
        for together in [unique] if unique and isinstance(unique[0], str) else unique:
            yield from self._marked(
                table, together, "unique", pl.struct(pl.selectors.by_name(together)).is_duplicated()
            )
        for check in schema.checks:
            yield from self._checked(table, None, check)

    def _checked(self, table: pl.LazyFrame, name: str | None, check: pa.Check) -> Iterator[Breach]:
        passed = check(table, name).check_output.collect().to_series()
        for breach in self._marked(table, name, check.error or check.name or "check", ~passed):
            if check.raise_warning:
                log.warning("%s: %s", self._label, breach)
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
        first = (
            table.select(pl.selectors.by_name(columns)).filter(rows).head(100).collect() if columns else None
        )
        examples = [] if first is None else first.unique(maintain_order=True).head(EXAMPLES).rows()
        yield Breach(rule, rows.fill_null(False), [row[0] if len(row) == 1 else row for row in examples])


def _structure(schema: pa.DataFrameSchema, table: pl.LazyFrame) -> Iterator[Breach]:
    """Missing, extra and mistyped columns, as pandera words them."""
    try:
        with validation_on("SCHEMA_ONLY"):
            schema.validate(table.clear().collect(), lazy=True)
    except SchemaErrors as errors:
        yield from (Breach(first_line(error)) for error in errors.schema_errors)
