"""Publishing on Spark. It has no transactions, so new data is written beside the old and views are repointed."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlglot import exp

from r2pipe.engines.base import Existing, Name
from r2pipe.engines.publishing.base import Publisher, RelationKind
from r2pipe.templates import quote_text

if TYPE_CHECKING:
    from r2pipe.engines.spark import SparkEngine

# Spark caches a table's list of files, and another process may have added to these.
_LOGS = ("r2pipe_runs", "r2pipe_publications")


class SparkPublisher(Publisher):
    engine: "SparkEngine"
    # Inside a transaction, the views that wait for its end.
    _switches: list[Callable[[], None]] | None = None

    def _locate(self, qualifiers: list[str]) -> tuple[str, ...]:
        catalog = self.engine.session.catalog
        with self.engine.running("-- current schema"):
            current = catalog.currentCatalog(), catalog.currentDatabase().strip("`")
        return (current[0], *qualifiers)[-2:] if qualifiers else current

    def native_relation(self, name: Name) -> str:
        return _quoted(*self.place(name.schema), name.base)

    def schemas(self) -> list[str]:
        return self.engine.fetch_native("SHOW SCHEMAS").to_series().str.strip_chars("`").to_list()

    def objects(self, schema: str | None) -> dict[str, Existing]:
        catalog, place = self.engine.session.catalog, _quoted(*self.place(schema))
        with self.engine.running("-- list tables"):
            listed = catalog.listTables(place) if catalog.databaseExists(place) else []
            stored = {table.name.lower(): table for table in listed if not table.isTemporary}
            for log in stored.keys() & _LOGS:
                catalog.refreshTable(self.native_relation(Name(log, schema)))
        return {
            base: Existing(
                "view" if table.tableType == "VIEW" and not _versions(base, stored) else "table",
                table.description or "",
            )
            for base, table in stored.items()
        }

    @contextmanager
    def transaction(self, *names: Name) -> Iterator[None]:
        """Data is written at once. What `put` publishes shows only when the outermost block has succeeded."""
        outer = self._switches
        switches = self._switches = []
        try:
            yield
        finally:
            self._switches = outer
        if outer is not None:
            outer.extend(switches)
            return
        for switch in switches:
            switch()

    def put(
        self,
        kind: RelationKind,
        name: Name,
        native: str,
        comment: str,
        column_comments: Mapping[str, str] = {},
    ) -> None:
        """A table is a view of data written just before. Column comments come from what a view reads."""
        self._create_schema(name)
        objects, view = self.objects(name.schema), self.native_relation(name)
        versions = _versions(name.base, objects)
        outdated = [base for base in versions if objects[base].owner]
        if kind == "table":
            if name.base in objects:
                # Readers may be on the version shown now. A newer one is left from a write that failed.
                definition = self.engine.fetch_native(f"SHOW CREATE TABLE {view}").item()
                outdated = [base for base in outdated if base not in definition]
            data = name.sibling(f"r2pipe_v{max(versions.values(), default=0) + 1}_{name.base}")
            self.engine.execute_native(
                f"CREATE TABLE {self.native_relation(data)} USING PARQUET COMMENT {_text(comment)} AS {native}"
            )
            native = f"SELECT * FROM {self.native_relation(data)}"

        def switch() -> None:
            with self.engine.running("-- find the view"):
                exists = self.engine.session.catalog.tableExists(view)
            start = f"ALTER VIEW {view}" if exists else f"CREATE VIEW {view} COMMENT {_text(comment)}"
            self.engine.define_view(f"{start} AS {native}")
            for base in outdated:
                self.drop("table", name.sibling(base))

        if self._switches is None:
            switch()
        else:
            self._switches.append(switch)

    def _create_schema(self, name: Name) -> None:
        place = _quoted(*self.place(name.schema))
        # Even IF NOT EXISTS may need a right that the user lacks.
        with self.engine.running("-- find the schema"):
            if not self.engine.session.catalog.databaseExists(place):
                self.engine.execute_native(f"CREATE SCHEMA IF NOT EXISTS {place}")

    def create_log(self, name: Name, sql: str, comment: str, column_comments: Mapping[str, str]) -> None:
        self._create_schema(name)
        types = self.engine.native_types(sql)
        columns = ", ".join(
            f"{_quoted(column)} {spelled} COMMENT {_text(column_comments.get(column, ''))}"
            for column, spelled in types.items()
        )
        # A run is then one partition, which can be read or dropped alone.
        partition = "PARTITIONED BY (run_id)" if list(types)[-1] == "run_id" else ""
        self.engine.execute_native(
            f"CREATE TABLE IF NOT EXISTS {self.native_relation(name)} ({columns}) USING PARQUET {partition} "
            f"COMMENT {_text(comment)}"
        )

    def add_columns(self, name: Name, types: Mapping[str, str], comments: Mapping[str, str]) -> None:
        columns = ", ".join(
            f"{_quoted(column)} {_type(spelled)} COMMENT {_text(comments[column])}"
            for column, spelled in types.items()
        )
        self.engine.execute_native(f"ALTER TABLE {self.native_relation(name)} ADD COLUMNS ({columns})")

    def delete_run(self, name: Name, run_id: str) -> None:
        self.engine.execute_native(
            f"ALTER TABLE {self.native_relation(name)} DROP IF EXISTS PARTITION (run_id = {quote_text(run_id)})"
        )


def _versions(base: str, names: Iterable[str]) -> dict[str, int]:
    """The tables that hold the data of the table `base`, with their numbers."""
    return {
        name: int(found[1])
        for name in names
        if (found := re.fullmatch(rf"r2pipe_v(\d+)_{re.escape(base)}", name))
    }


def _quoted(*parts: str) -> str:
    return ".".join(exp.to_identifier(part, quoted=True).sql("spark") for part in parts)


def _type(spelled: str) -> str:
    return exp.DataType.build(spelled, "duckdb").sql("spark")


def _text(text: str) -> str:
    return exp.Literal.string(text).sql("spark")
