"""The Python half of the dbt package: a plugin for dbt-duckdb, and a runner for dbt-postgres."""

from typing import Any


def __getattr__(name: str) -> Any:
    """dbt-duckdb looks here for `Plugin`, which cannot be imported where only dbt-postgres is installed."""
    if name != "Plugin":
        raise AttributeError(name)
    from r2pipe.dbt.plugin import Plugin

    return Plugin
