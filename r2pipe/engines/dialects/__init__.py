"""All that differs between the engines' SQL. Nothing else asks which engine it is on."""

from r2pipe.engines.dialects.base import Dialect
from r2pipe.engines.dialects.duckdb import DuckDB
from r2pipe.engines.dialects.postgres import Postgres
from r2pipe.engines.dialects.spark import Spark
from r2pipe.errors import UsageError, suggest

__all__ = ["DIALECTS", "DUCKDB", "POSTGRES", "SPARK", "Dialect", "dialect_named"]

DUCKDB, POSTGRES, SPARK = DuckDB(), Postgres(), Spark()
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, SPARK)}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise UsageError(f'dialect cannot be "{name}". {suggest(str(name), DIALECTS)}')
    return DIALECTS[name]
