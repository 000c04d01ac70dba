"""All that differs between the engines' SQL. Nothing else asks which engine it is on."""

from sqlglot import exp

from r2pipe.engines.dialects.base import Dialect
from r2pipe.engines.dialects.duckdb import DuckDB
from r2pipe.engines.dialects.postgres import Postgres
from r2pipe.engines.dialects.spark import Spark
from r2pipe.errors import UsageError, suggest

__all__ = ["DIALECTS", "DUCKDB", "POSTGRES", "SPARK", "Dialect", "dialect_named"]

DUCKDB, POSTGRES, SPARK = DuckDB("duckdb"), Postgres("postgres"), Spark("spark")
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, SPARK)}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise UsageError(f'dialect cannot be "{name}". {suggest(str(name), DIALECTS)}')
    return DIALECTS[name]


def table_name(text: str, dialect: str) -> exp.Table:
    return dialect_named(dialect).table_name(text)


def without_terminator(native: str, dialect: str) -> str:
    return dialect_named(dialect).without_terminator(native)


def translate(sql: str, dialect: str) -> str:
    return dialect_named(dialect).translate(sql)
