"""Fits a regression when dbt-duckdb hands it over, in the database that dbt has open."""

from typing import Any

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin

from r2pipe.dbt.node import Node
from r2pipe.templates import quote_text


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        self._database = conn

    def store(self, target_config: Any) -> None:
        # dbt calls this from several threads, and each needs a connection of its own.
        with self._database.cursor() as connection:
            for setting, value in (self.creds.settings or {}).items():
                connection.execute(f"SET {setting} = {quote_text(value)}")
            Node(**target_config.config).build(connection)
