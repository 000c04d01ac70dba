"""Publishing on PostgreSQL, in one transaction that blocks no reader."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl
import psycopg

from r2pipe.engines.base import MANAGED, Existing, Name
from r2pipe.engines.publishing.base import Publisher, RelationKind
from r2pipe.errors import EngineError, StoreError
from r2pipe.templates import quote_name, quote_text

if TYPE_CHECKING:
    from r2pipe.engines.postgres import PostgresEngine

log = logging.getLogger("r2pipe")


@dataclass(frozen=True)
class _View:
    name: str
    definition: str
    comment: str
    grants: pl.DataFrame


class PostgresPublisher(Publisher):
    engine: "PostgresEngine"
    # Inside a transaction, our own views that a change of columns has broken. It may yet put them anew.
    _broken: list[_View] | None = None

    def _locate(self, qualifiers: list[str]) -> tuple[str, ...]:
        database, schema = self.engine.fetch_native("SELECT current_database(), current_schema()").row(0)
        if len(qualifiers) == 2 and qualifiers[0] != database:
            raise StoreError(f'The connection is to the database "{database}", not "{qualifiers[0]}".')
        if not qualifiers and schema is None:
            raise StoreError("This role can use no schema on its search_path. Name one, as in analytics.ads.")
        return database, qualifiers[-1] if qualifiers else schema

    def schemas(self) -> list[str]:
        found = self.engine.fetch_native(
            "SELECT nspname FROM pg_namespace WHERE has_schema_privilege(oid, 'USAGE') "
            "AND nspname !~ '^pg_' AND nspname <> 'information_schema'"
        )
        return found.to_series().to_list()

    def objects(self, schema: str | None) -> dict[str, Existing]:
        return self._listed("store/postgres_objects", schema)

    def routines(self, schema: str | None) -> dict[str, Existing]:
        return self._listed("store/postgres_routines", schema)

    @contextmanager
    def transaction(self, *names: Name) -> Iterator[None]:
        # Not a snapshot, because what the last holder of a lock wrote must be visible.
        with self.engine.atomic():
            # Writers that take their locks in one order cannot deadlock.
            for name in sorted(names, key=self.relation):
                self._lock(name)
            if self._broken is not None:
                yield
                return
            try:
                self._broken = []
                yield
                for view in self._broken:
                    if error := self._restore(view):
                        log.warning(
                            "The view %s no longer works, and is gone until it is built again: %s",
                            view.name,
                            error,
                        )
            finally:
                self._broken = None

    def _lock(self, name: Name) -> None:
        keys = ", ".join(f"hashtext({quote_text(part)})" for part in (self.place(name.schema)[1], name.base))
        try:
            self.engine.execute_native(f"SELECT pg_advisory_xact_lock({keys})")
        except EngineError as error:
            if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
                raise
            raise StoreError(
                f'Another session is still writing "{name}". Wait for it, or raise lock_timeout.'
            ) from None

    def _create_schema(self, name: Name) -> None:
        schema = self.place(name.schema)[1]
        # Even IF NOT EXISTS needs the right to create schemas, which the owner of one may lack.
        exists = f"SELECT 1 FROM pg_namespace WHERE nspname = {quote_text(schema)}"
        if self.engine.fetch_native(exists).is_empty():
            self._lock(name.sibling("r2pipe_runs"))  # Another name's first write may be creating it too.
            if self.engine.fetch_native(exists).is_empty():
                self.engine.execute_native(f"CREATE SCHEMA {quote_name(schema)}")

    def put(
        self,
        kind: RelationKind,
        name: Name,
        native: str,
        comment: str,
        column_comments: Mapping[str, str] = {},
    ) -> None:
        if (existing := self.objects(name.schema).get(name.base)) is None:
            self._create_schema(name)
            self.engine.execute_native(f"CREATE {kind} {self.relation(name)} AS {native}")
        else:
            self._replace(existing, kind, name, native)
        self._comment(kind, name, comment)
        self._comment_columns(name, column_comments)
        if kind == "table":
            self.engine.execute_native(f"ANALYZE {self.relation(name)}")

    def delete_run(self, name: Name, run_id: str) -> None:
        self._prepare_to_delete(name)
        super().delete_run(name, run_id)

    # Replacing a relation, with nothing lost that a user has attached to it

    def _replace(self, existing: Existing, kind: RelationKind, name: Name, native: str) -> None:
        with self.engine.scope() as engine:
            old, new = self._shape(self.relation(name)), self._shape(engine.view(native))
        can_refill = kind == existing.kind and old.items() <= new.items()
        # New columns can only be added at the end, so a relation is made anew if that puts them in order.
        if not (can_refill and list(old) == list(new)[: len(old)]):
            readers = self._catalog("readers", name=self.relation(name))
            ours = readers.filter(pl.col("temporary") | pl.col("comment").str.contains(MANAGED))
            attached = self._catalog("attachments", names=[self.relation(name), *ours["view"]]).to_series()
            if attached.is_empty():
                self._make_anew(existing, kind, name, native, ours)
                return
            if not can_refill:
                raise StoreError(
                    f'The columns of "{name}" must change, and the {", the ".join(attached)} '
                    f"{'depends' if len(attached) == 1 else 'depend'} on it. Write under another name, or "
                    "remove that, run again, and put it back. Nothing was changed."
                )
        if list(columns := old | new) != list(new):
            native = f"SELECT {', '.join(map(quote_name, columns))} FROM (\n{native}\n) AS reordered"
        if kind == "view":
            self._redefine(name, native)
        else:
            self._refill(name, native, {column: new[column] for column in new if column not in old})

    def _shape(self, relation: str) -> dict[str, str]:
        """A relation's columns, with their types as a statement spells them."""
        found = self.engine.fetch_native(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = to_regclass({quote_text(relation)}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return dict(found.iter_rows())

    def _refill(self, name: Name, native: str, added: Mapping[str, str]) -> None:
        table = self.relation(name)
        self._prepare_to_delete(name)
        for column, spelled in added.items():
            self.engine.execute_native(f"ALTER TABLE {table} ADD COLUMN {quote_name(column)} {spelled}")
        # Unlike TRUNCATE or DROP, this blocks no reader.
        self.engine.execute_native(f"DELETE FROM {table}; INSERT INTO {table} {native}")

    def _prepare_to_delete(self, name: Name) -> None:
        hides_rows, cascading_keys, lacks_identity = self._catalog("deleting", name=self.relation(name)).row(
            0
        )
        if hides_rows:
            raise StoreError(
                f'Row-level security may hide rows of "{name}" from this role, so it cannot replace them. '
                "Write as the table's owner without FORCE, or with BYPASSRLS. Nothing was changed."
            )
        if cascading_keys:
            raise StoreError(
                f'Replacing the rows of "{name}" would change another table through the {cascading_keys}. '
                "Make that key NO ACTION and INITIALLY DEFERRED. Nothing was changed."
            )
        if lacks_identity:  # Logical replication refuses a DELETE without one.
            self.engine.execute_native(f"ALTER TABLE {self.relation(name)} REPLICA IDENTITY FULL")

    def _redefine(self, name: Name, native: str) -> None:
        present, wanted = quote_text(self.relation(name)), quote_text(self.engine.view(native))
        old, new, options = self.engine.fetch_native(
            f"SELECT pg_get_viewdef(oid) AS old, pg_get_viewdef({wanted}) AS new, "
            f"array_to_string(reloptions, ', ') FROM pg_class WHERE oid = to_regclass({present})"
        ).row(0)
        if old != new:  # Replacing a view blocks its readers, and resets options such as security_invoker.
            kept = f"WITH ({options})" if options else ""
            self.engine.execute_native(f"CREATE OR REPLACE VIEW {self.relation(name)} {kept} AS {native}")

    def _make_anew(
        self, existing: Existing, kind: RelationKind, name: Name, native: str, readers: pl.DataFrame
    ) -> None:
        """Drop a relation and our own views of it, and create them again with their owners and grants."""
        grants = self._catalog("grants", name=(target := self.relation(name)))
        views = [
            _View(view, definition, comment, self._catalog("grants", name=view))
            for view, definition, comment, temporary in readers.iter_rows()
            if not temporary
        ]
        with self.transaction():
            for view in readers["view"].reverse():
                self.engine.execute_native(f"DROP VIEW {view}")
            self.drop(existing.kind, name)
            self.engine.execute_native(f"CREATE {kind} {target} AS {native}")
            self._restore_grants(target, grants)
            assert self._broken is not None
            self._broken += [view for view in views if self._restore(view)]

    def _restore(self, view: _View) -> EngineError | None:
        """Create a view again, unless it has been put since. Returns why that failed."""
        try:
            with self.engine.atomic():
                if self.engine.fetch_native(f"SELECT to_regclass({quote_text(view.name)}) IS NULL").item():
                    self.engine.execute_native(f"CREATE VIEW {view.name} AS {view.definition}")
                    self.engine.execute_native(f"COMMENT ON VIEW {view.name} IS {quote_text(view.comment)}")
                self._restore_grants(view.name, view.grants)
        except EngineError as error:
            return error
        return None

    def _restore_grants(self, relation: str, before: pl.DataFrame) -> None:
        # Default privileges may have granted what a user had revoked.
        extra = self._catalog("grants", name=relation).join(before, on="statement", how="anti")
        self.engine.execute_native("; ".join([*extra["undo"], *before["statement"]]))

    def _catalog(self, template: str, /, **context: Any) -> pl.DataFrame:
        return self.engine.fetch_native(self.engine.render(f"store/postgres_{template}", **context))
