"""What r2pipe asks of a database that keeps its results."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Literal

from r2pipe.engines.base import Engine, Existing, Name, ObjectKind
from r2pipe.templates import quote_name, quote_text

RelationKind = Literal["table", "view"]


class Publisher(ABC):
    """Every statement names its object in full, so no search path or temporary object can redirect it.

    A missing schema is created with its first object. Callers check who owns a name before they replace it.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._places: dict[str | None, tuple[str, ...]] = {}

    # Names

    @abstractmethod
    def _locate(self, qualifiers: list[str]) -> tuple[str, ...]:
        """The catalog and the schema that none, one or both of them stand for on this connection."""

    def place(self, schema: str | None) -> tuple[str, ...]:
        if schema not in self._places:
            self._places[schema] = self._locate(schema.split(".") if schema else [])
        return self._places[schema]

    def relation(self, name: Name) -> str:
        """The full name in DuckDB's dialect, for a query or a view's definition."""
        return ".".join(map(quote_name, (*self.place(name.schema), name.base)))

    def native_relation(self, name: Name) -> str:
        """The full name in the engine's own dialect."""
        return self.relation(name)

    @abstractmethod
    def objects(self, schema: str | None) -> dict[str, Existing]:
        """The tables and views of a schema, by their names in lower case."""

    @abstractmethod
    def schemas(self) -> list[str]:
        """The schemas of the current catalog, without the system's own."""

    # Changes

    @abstractmethod
    def transaction(self, *names: Name) -> AbstractContextManager[None]:
        """Inside, changes become visible together or not at all, and no other writer of these names runs.

        Blocks may nest, and the outermost one commits.
        """

    @abstractmethod
    def put(
        self,
        kind: RelationKind,
        name: Name,
        native: str,
        comment: str,
        column_comments: Mapping[str, str] = {},
    ) -> None:
        """Create or replace a table or view from a native query."""

    def create_log(self, name: Name, sql: str, comment: str, column_comments: Mapping[str, str]) -> None:
        """An empty table with a query's columns, to which runs are appended and from which they are deleted."""
        self.put("table", name, self.engine.translate(f"{sql} LIMIT 0"), comment, column_comments)

    def add_columns(self, name: Name, types: Mapping[str, str], comments: Mapping[str, str]) -> None:
        """Add columns, NULL so far, to a table from `create_log`. The types are as DuckDB spells them."""
        for column, spelled in types.items():
            self.engine.execute(
                f"ALTER TABLE {self.relation(name)} ADD COLUMN {quote_name(column)} {spelled}"
            )
        self._comment_columns(name, {column: comments[column] for column in types})

    def append(self, name: Name, sql: str) -> None:
        self.engine.execute(f"INSERT INTO {self.relation(name)} {sql}")

    def delete_run(self, name: Name, run_id: str) -> None:
        self.engine.execute(f"DELETE FROM {self.relation(name)} WHERE run_id = {quote_text(run_id)}")

    def drop(self, kind: ObjectKind, name: Name) -> None:
        self.engine.execute_native(f"DROP {kind.upper()} IF EXISTS {self.native_relation(name)}")

    def routines(self, schema: str | None) -> dict[str, Existing]:
        """Like `objects`, for macros and functions, which may share their names with tables."""
        return {}

    def put_routines(self, schema: str | None, native: str) -> None:
        """Run statements that define macros or functions. Their bodies name objects with `in_routine`."""
        self.engine.execute_native(native)

    def for_view(self, schema: str | None, native: str) -> str:
        """A query as a view in this schema must spell it. `put` does this itself."""
        return native

    def in_routine(self, name: Name) -> str:
        return self.relation(name)

    def _listed(self, template: str, schema: str | None) -> dict[str, Existing]:
        catalog, schema = self.place(schema)
        found = self.engine.fetch_native(self.engine.render(template, catalog=catalog, schema=schema))
        return {name: Existing(kind, comment) for name, kind, comment in found.iter_rows()}

    def _comment(self, kind: str, name: Name, comment: str) -> None:
        self.engine.execute_native(f"COMMENT ON {kind} {self.relation(name)} IS {quote_text(comment)}")

    def _comment_columns(self, name: Name, comments: Mapping[str, str]) -> None:
        statements = [
            f"COMMENT ON COLUMN {self.relation(name)}.{quote_name(column)} IS {quote_text(text)}"
            for column, text in comments.items()
        ]
        if statements:
            self.engine.execute_native(";\n".join(statements))
