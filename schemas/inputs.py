"""The types that a job accepts in each role, checked before any row is read."""

from functools import lru_cache

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError

from r2pipe.columns import NUMERIC, TEMPORAL, kind_of
from r2pipe.errors import UsageError
from r2pipe.schemas.checks import validation_on

_QUANTITIES = [*NUMERIC, *TEMPORAL]
_LABELS = ["categorical", "absorb", "cluster"]
_SUITS_ROLE = (
    # A column of nothing but NULLs has no type to object to.
    (pl.col("type") == '"NULL"')
    | pl.when(pl.col("role").is_in(_LABELS))
    .then(pl.col("kind") != "other")
    .when(pl.col("role") == "weight")
    .then(pl.col("kind").is_in(NUMERIC))
    .otherwise(pl.col("kind").is_in(_QUANTITIES))
)


class InputColumns(pa.DataFrameModel):
    """One row for each column or expression that a job computes with: its name, role, type and kind."""

    @pa.dataframe_check
    @classmethod
    def type_suits_role(cls, data: pa.PolarsData) -> pl.LazyFrame:
        return data.lazyframe.select(_SUITS_ROLE)


@lru_cache
def check_roles(*roles: tuple[str, str, str, str]) -> None:
    """Raise for the first (name, SQL, role, SQL type) whose type cannot play that role."""
    rows = [(*each, kind_of(each[-1])) for each in roles]
    columns = pl.DataFrame(rows, schema=["name", "sql", "role", "type", "kind"], orient="row")
    try:
        with validation_on():
            InputColumns.validate(columns)
    except SchemaError:
        name, sql, role, sql_type, kind = columns.filter(~_SUITS_ROLE).row(0)
        if role in _LABELS:
            raise UsageError(f'"{name}" is {sql_type}, which {role} cannot take. Cast it to text.') from None
        held = "text" if kind == "text" else sql_type
        wanted = "numbers" if role == "weight" else "numbers, dates or booleans"
        fix = "Pass it as categorical, or cast it" if role == "x" else "Cast it"
        dates = "" if role == "weight" else f", or CAST({sql} AS DATE) if it holds dates such as 2026-01-31"
        raise UsageError(
            f'"{name}" holds {held}, but {role} takes {wanted}. {fix}: '
            f"CAST({sql} AS DOUBLE) if it holds numbers such as 12.5{dates}."
        ) from None
