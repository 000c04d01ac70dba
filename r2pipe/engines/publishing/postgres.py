"""Publishing on PostgreSQL, in one transaction that blocks no reader."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import psycopg

from r2pipe.engines.base import Existing, Name
from r2pipe.engines.publishing.base import Publisher, RelationKind
from r2pipe.errors import EngineError, StoreError
from r2pipe.templates import quote_name, quote_text

if TYPE_CHECKING:
    from r2pipe.engines.postgres import PostgresEngine

log = logging.getLogger("r2pipe")


class PostgresPublisher(Publisher):
    engine: "PostgresEngine"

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

    def _listed(self, template: str, schema: str | None) -> dict[str, Existing]:
        found = self.engine.fetch_native(self.engine.render(template, schema=self.place(schema)[1]))
        return {name: Existing(kind, comment) for name, kind, comment in found.iter_rows()}

    @contextmanager
    def transaction(self, *names: Name) -> Iterator[None]:
        # Not a snapshot, because what the last holder of a lock wrote must be visible.
        with self.engine.atomic():
            # Writers that take their locks in one order cannot deadlock.
            for name in sorted(names, key=self.relation):
                self._lock(name)
            yield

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
        def shape(query: str) -> list[tuple[str, str]]:
            return [(column.name, column.type_display) for column in self.engine.columns(query)]

        create = f"CREATE {kind} {self.relation(name)} AS {native}"
        if (existing := self.objects(name.schema).get(name.base)) is None:
            self._create_schema(name)
            self.engine.execute_native(create)
        elif (old := shape(f"TABLE {self.relation(name)}")) == (
            new := shape(native)
        ) and kind == existing.kind == "table":
            # Unlike TRUNCATE or DROP, this blocks no reader and keeps their views and grants.
            self.engine.execute_native(
                f"DELETE FROM {self.relation(name)}; INSERT INTO {self.relation(name)} {native}"
            )
        elif kind == existing.kind == "view" and old == new[: len(old)]:
            if self._definition(self.engine.view(native)) != self._definition(self.relation(name)):
                self.engine.execute_native(f"CREATE OR REPLACE VIEW {self.relation(name)} AS {native}")
        else:
            grants = self._grants(self.relation(name))
            with self._views_set_aside(name):
                # Only our temporary views are left.
                self.engine.execute_native(f"DROP {existing.kind} {self.relation(name)} CASCADE")
                self.engine.execute_native("; ".join([f"{create}\n", *grants]))
        self._comment(kind, name, comment)
        self._comment_columns(name, column_comments)
        if kind == "table":
            self.engine.execute_native(f"ANALYZE {self.relation(name)}")

    def _definition(self, view: str) -> str:
        return str(self.engine.fetch_native(f"SELECT pg_get_viewdef(to_regclass({quote_text(view)}))").item())

    def _grants(self, relation: str) -> list[str]:
        return (
            self.engine.fetch_native(self.engine.render("store/postgres_grants", name=relation))
            .to_series()
            .to_list()
        )

    @contextmanager
    def _views_set_aside(self, name: Name) -> Iterator[None]:
        """Our own views on a relation are dropped, and made again after. Anyone else's stop the change."""
        views = self.engine.fetch_native(
            self.engine.render("store/postgres_dependents", name=self.relation(name))
        )
        if theirs := [view for view, _, comment in views.iter_rows() if not Existing("view", comment).owner]:
            raise StoreError(
                f'The columns of "{name}" must change, and the view {", ".join(theirs)} depends on it. '
                "Drop that view, run again, and create it again. Nothing was changed."
            )
        grants = {view: self._grants(view) for view in views["view"]}
        for view in views["view"].reverse():
            self.engine.execute_native(f"DROP VIEW {view} CASCADE")
        yield
        for view, definition, comment in views.iter_rows():
            restore = [
                f"CREATE VIEW {view} AS {definition}",
                f"COMMENT ON VIEW {view} IS {quote_text(comment)}",
            ]
            try:
                with self.engine.atomic():
                    self.engine.execute_native("; ".join([*restore, *grants[view]]))
            except EngineError as error:
                log.warning(
                    "The view %s no longer works, and is gone until it is built again: %s", view, error
                )
