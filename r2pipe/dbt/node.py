"""One dbt model that is materialized as a regression."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dbt.adapters.events.logging import AdapterLogger
from dbt_common.exceptions import DbtRuntimeError

from r2pipe.engines import connect
from r2pipe.engines.base import Engine, Name
from r2pipe.errors import EngineError, R2PipeError, StoreError, UsageError
from r2pipe.origin import Origin
from r2pipe.pipeline.regression import fit_and_publish
from r2pipe.pipeline.settings import FitSettings
from r2pipe.results import Results
from r2pipe.settings import Resources, validated
from r2pipe.sources.tables import open_table
from r2pipe.store.archives import layout_of
from r2pipe.store.ownership import parse_name
from r2pipe.store.stored import Stored

log = AdapterLogger("r2pipe")


@dataclass(frozen=True)
class Node:
    """What dbt_package/macros/regression.sql says of the model."""

    catalog: str
    target_schema: str
    name: str
    settings: Any  # meta.r2pipe, as the user wrote it.
    sql: str
    sql_header: str | None
    project_dir: str
    full_refresh: bool
    invocation_id: str
    views: list[str]  # The model's own view, and the project's views that read it.

    def build(self, database: Any, session: Iterable[str] = ()) -> None:
        """Fit, test and publish. `session` holds the statements that make a connection like dbt's own."""
        query = f"SELECT * FROM (\n{self.sql}\n) AS model_rows"
        try:
            settings = self._settings()
            name = Name(parse_name(self.name).base, f"{self.catalog}.{self.target_schema}")
            with connect(database, Resources(), write=True) as engine:
                for statement in filter(None, [*session, self.sql_header]):
                    engine.execute_native(statement)
                outcome = fit_and_publish(
                    engine,
                    name,
                    open_table(engine, query),
                    settings,
                    origin=Origin(query, engine),
                    folder=Path(self.project_dir),
                    accept=self.full_refresh,
                    how_to_accept="build it with --full-refresh",
                    invocation_id=self.invocation_id,
                    before_publish=partial(self._make_way, engine, name),
                )
        except R2PipeError as error:
            raise DbtRuntimeError(str(error)) from error
        log.info(f"{self.name}: {outcome.message}")
        for warning in outcome.warnings:
            log.warning(f"{self.name}: {warning}")

    def _settings(self) -> FitSettings:
        if not isinstance(self.settings, dict):
            raise UsageError(
                'A regression needs meta.r2pipe, as in meta={"r2pipe": {"y": "units", "x": ["price"]}}.'
            )
        try:
            return validated(FitSettings, **self.settings)
        except UsageError as error:
            raise UsageError(f"meta.r2pipe: {error}") from None

    def _make_way(self, engine: Engine, name: Name, results: Results) -> None:
        """Drop the project's views if they would keep the tables from getting new columns.

        dbt does the same when it rebuilds a table, but with CASCADE, which would take other people's along.
        """
        stored = Stored.of(engine, name)
        layouts = stored.successes.filter(run_id=stored.current or "")["layout"]
        if not engine.dialect.views_pin_columns or set(layouts) <= {layout_of(name, results)}:
            return
        try:
            engine.execute_native(f"DROP VIEW IF EXISTS {', '.join(self.views)}")
        except EngineError as error:
            raise StoreError(
                f'The columns of "{self.name}" must change, and its views cannot be dropped: {error}. '
                "Drop what depends on them, and build again. Nothing was changed."
            ) from error
