"""Contracts: pandera schemas that say which columns a source has, and what their values may be."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandera.polars as pa
import polars as pl
from sqlglot import exp

from r2pipe.columns import Needs, Use, fold, kind_of
from r2pipe.errors import UsageError
from r2pipe.sources.audit import Audit, declared, dtype_of
from r2pipe.sources.rows import Rows
from r2pipe.templates import double, quote_name


def as_schema(contract: Any) -> pa.DataFrameSchema:
    schema = (
        contract.to_schema()
        if isinstance(contract, type) and issubclass(contract, pa.DataFrameModel)
        else contract
    )
    if not isinstance(schema, pa.DataFrameSchema):
        raise UsageError("schema must be a DataFrameModel or DataFrameSchema from pandera.polars.")
    # The rows stay in their database, so the checks would pass on other values than the fit reads.
    if schema.parsers or any(
        each.parsers or isinstance(each.default, pl.Expr) for each in schema.columns.values()
    ):
        raise UsageError(
            "schema cannot have parsers, or an expression as a default. Compute the column first."
        )
    return schema


def enforce(rows: Rows, schema: pa.DataFrameSchema) -> Rows:
    """The rows with the contract's defaults filled in. Raises ContractError if any breaks it."""
    Audit(rows := with_defaults(rows, schema), schema).require_valid()
    return rows


def sql_type_of(column: pa.Column) -> str | None:
    """The type that holds a declared number or date."""
    dtype = dtype_of(column)
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision}, {dtype.scale})"
    if dtype is not None and dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    return "DATE" if dtype == pl.Date else "TIMESTAMP" if dtype == pl.Datetime else None


def with_contract(needs: Needs, schema: pa.DataFrameSchema) -> Needs:
    """A file has no types of its own, so its columns are read as the contract declares them."""

    def uses(columns: Sequence[str]) -> dict[str, Use]:
        needed = needs(columns)
        return needed | {
            name: _use(dtype_of(column), needed.get(name)) for name, column in declared(schema, columns)
        }

    return uses


def _use(dtype: Any, needed: Use | None) -> Use:
    if dtype is None:
        return "value" if needed in (None, "spare", "unmentioned") else needed
    if dtype.is_integer():
        return "count"
    if dtype.is_numeric():
        # On the way through a double, a long decimal would lose digits.
        return "text" if (getattr(dtype, "precision", None) or 0) > 15 else "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else "text_category" if needed == "category" else "text"


def with_defaults(rows: Rows, schema: pa.DataFrameSchema) -> Rows:
    """As in pandera, a default fills NULL and NaN, and under `add_missing_columns` a whole absent column."""
    filled = {}
    for name, column in declared(schema, rows.types):
        if column.default is not None:
            own, value = quote_name(name), exp.convert(column.default).sql("duckdb")
            is_nan = f" OR {own} = {double(float('nan'))}" * (rows.types[name] in ("FLOAT", "DOUBLE"))
            if rows.from_text and kind_of(rows.types[name]) != "text" and (wanted := sql_type_of(column)):
                value = f"CAST({value} AS {wanted})"
            filled[name] = f"CASE WHEN {own} IS NULL{is_nan} THEN {value} ELSE {own} END"
    present = set(map(fold, rows.types))
    for name, column in schema.columns.items() if schema.add_missing_columns else ():
        if fold(name) not in present and column.required and (column.default is not None or column.nullable):
            wanted = sql_type_of(column) or ("BOOLEAN" if dtype_of(column) == pl.Boolean else "VARCHAR")
            filled[name] = f"CAST({exp.convert(column.default).sql('duckdb')} AS {wanted})"
    if not filled:
        return rows
    columns = ", ".join(
        f"{filled.get(name, quote_name(name))} AS {quote_name(name)}" for name in rows.types | filled
    )
    relation = f"(SELECT {columns} FROM {rows.relation}) AS filled"
    return replace(rows, relation=relation, types=rows.engine.describe(f"SELECT * FROM {relation}"))
