"""Publishing on DuckDB, where tables, views, macros and comments all commit together."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from sqlglot import exp

from r2pipe.engines.base import Existing, Name
from r2pipe.engines.concurrency import turn
from r2pipe.engines.publishing.base import Publisher, RelationKind
from r2pipe.errors import EngineError, StoreError, suggest
from r2pipe.templates import quote_name, quote_text

if TYPE_CHECKING:
    from r2pipe.engines.duckdb import DuckDBEngine


class DuckDBPublisher(Publisher):
    engine: "DuckDBEngine"

    def _locate(self, qualifiers: list[str]) -> tuple[str, ...]:
        catalog, schema = self.engine.value("SELECT [current_database(), current_schema()]")
        if not qualifiers:
            return catalog, schema
        first, catalogs = qualifiers[0].lower(), self._catalogs()
        if len(qualifiers) == 2:
            if first not in catalogs:
                raise StoreError(f'No database "{first}" is attached. {suggest(first, catalogs)}')
            return tuple(qualifiers)
        # As in a query, `analytics.ads` is in the database analytics unless there is such a schema.
        if first in catalogs and first not in catalogs[catalog.lower()]:
            return first, "main"
        return catalog, first

    def _catalogs(self) -> dict[str, list[str]]:
        """Each attached database with its schemas."""
        found = self.engine.query(
            "SELECT lower(database_name), list(lower(schema_name)) FROM duckdb_schemas() "
            "WHERE database_name NOT IN ('system', 'temp') GROUP BY ALL"
        )
        return dict(found.iter_rows())

    def schemas(self) -> list[str]:
        return self._catalogs()[self.place(None)[0].lower()]

    def objects(self, schema: str | None) -> dict[str, Existing]:
        return self._listed("store/duckdb_objects", schema)

    def routines(self, schema: str | None) -> dict[str, Existing]:
        return self._listed("store/duckdb_routines", schema)

    @contextmanager
    def transaction(self, *names: Name) -> Iterator[None]:
        # The file's own lock keeps other processes out. Threads share the file, and would conflict.
        catalog = self.place(names[0].schema if names else None)[0]
        file = self.engine.value(
            f"SELECT any_value(path) FROM duckdb_databases() WHERE lower(database_name) = lower({quote_text(catalog)})"
        )
        with turn(file, f'"{file or catalog}"', self.engine.resources.lock_timeout), self.engine.snapshot():
            yield

    def put(
        self,
        kind: RelationKind,
        name: Name,
        native: str,
        comment: str,
        column_comments: Mapping[str, str] = {},
    ) -> None:
        catalog, schema = self.place(name.schema)
        self.engine.execute(f"CREATE SCHEMA IF NOT EXISTS {quote_name(catalog)}.{quote_name(schema)}")
        if self.engine.is_table(exp.table_(name.base, schema, catalog)) != (kind == "table"):
            self.drop("view" if kind == "table" else "table", name)
        native = self.for_view(name.schema, native) if kind == "view" else native
        self.engine.execute(f"CREATE OR REPLACE {kind} {self.relation(name)} AS {native}")
        self._comment(kind, name, comment)
        self._comment_columns(name, column_comments)

    def for_view(self, schema: str | None, native: str) -> str:
        # DuckDB leaves a view's own catalog out of its definition, so the file can be renamed. A schema of
        # the same name would then be ambiguous, so that is left out too, and the view looks beside itself.
        catalog, schema = self.place(schema)
        if catalog.lower() != schema.lower():
            return native
        return native.replace(f"{quote_name(catalog)}.{quote_name(schema)}.", "")

    def in_routine(self, name: Name) -> str:
        # Naming the catalog breaks the macro when the file is renamed, so it is named only where the
        # schema alone would be ambiguous.
        schema = self.place(name.schema)[1]
        if schema.lower() in self._catalogs():
            return self.relation(name)
        return f"{quote_name(schema)}.{quote_name(name.base)}"

    def put_routines(self, schema: str | None, native: str) -> None:
        with self._using(self.place(schema)[0]):  # A body is checked against the current catalog.
            self.engine.execute(native)

    @contextmanager
    def _using(self, catalog: str) -> Iterator[None]:
        if catalog.lower() == self.place(None)[0].lower():
            yield
            return
        path = self.engine.value("SELECT current_setting('search_path')")
        self.engine.execute(f"USE {quote_name(catalog)}.main")
        try:
            yield
        finally:
            with suppress(EngineError):
                self.engine.execute("RESET search_path")
                self.engine.execute(f"SET search_path = {quote_text(path)}")
