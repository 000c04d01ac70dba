"""What a database holds of a regression: its runs, which is published, and their results."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.errors import EngineError, StoreError, UsageError, suggest
from r2pipe.origin import Origin
from r2pipe.reading import Reading
from r2pipe.results import Results
from r2pipe.store.archives import Archives
from r2pipe.store.lineage import Lineage
from r2pipe.store.ownership import claim, prediction, regression
from r2pipe.store.runs import PUBLICATIONS, public, read_log, read_runs
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class Stored:
    """It reads as it is asked, so use it inside one snapshot or transaction. `log` is the whole schema's."""

    engine: Engine
    name: Name
    objects: Mapping[str, Existing]
    log: pl.DataFrame

    @classmethod
    def of(cls, engine: Engine, name: Name) -> "Stored":
        objects = engine.publisher.objects(name.schema)
        return cls(engine, name, objects, read_runs(engine, name.schema, objects))

    @property
    def runs(self) -> pl.DataFrame:
        if (runs := self.log.filter(name=self.name.base)).is_empty():
            fix = suggest(self.name.base, self.log["name"])
            raise UsageError(f'No regression "{self.name}" in this database. {fix}')
        return runs

    @property
    def archives(self) -> Archives:
        return Archives(self.engine, self.name, self.objects)

    @cached_property
    def successes(self) -> pl.DataFrame:
        return self.log.filter(name=self.name.base, status="success")

    @cached_property
    def publications(self) -> pl.DataFrame:
        return read_log(self.engine, self.name.sibling(PUBLICATIONS), self.objects).filter(
            name=self.name.base
        )

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage.replay(self.successes, self.publications, self.current)

    @cached_property
    def current(self) -> str | None:
        """The published run is whichever the summary table shows; there is no pointer to disagree with it."""
        summary = public(self.name, "summary")
        claim(self.objects, [summary], regression(self.name))
        return next(iter(self._run_ids(summary)), None)

    @cached_property
    def kept(self) -> list[str]:
        """The successful runs whose results are still stored, oldest first."""
        tables = [self.archives.table("summary", each) for each in self.successes["layout"].unique()]
        stored = {run_id for table in tables for run_id in self._run_ids(table)}
        return [run_id for run_id in self.successes["run_id"] if run_id in stored]

    def _run_ids(self, table: Name) -> list[str]:
        if table.base not in self.objects:
            return []
        found = self.engine.query(f"SELECT DISTINCT run_id FROM {self.engine.publisher.relation(table)}")
        return found["run_id"].to_list()

    def previous(self, run_id: str | None = None) -> str:
        """The stored run that was published before this one, by default before the published one."""
        if not (earlier := self.kept_before(run_id := self._run(run_id)["run_id"])):
            raise StoreError(f'"{self.name}" has no stored run before {run_id}.')
        return earlier[0]

    def kept_before(self, run_id: str) -> list[str]:
        return [earlier for earlier in self.lineage.before(run_id) if earlier in self.kept]

    def predictions_of_other_runs(self, run_id: str) -> list[str]:
        """The tables of predictions, in any schema, that another of this regression's runs made."""
        publisher, others, found = self.engine.publisher, set(self.successes["run_id"]) - {run_id}, []
        for schema in publisher.schemas():
            with suppress(EngineError):  # A schema may be closed to this user.
                for base, existing in publisher.objects(schema).items():
                    if existing.owner == prediction(Name(base)):
                        table = Name(base, schema)
                        # Every row of a table comes from one run.
                        ids = f"SELECT pred_run_id FROM {publisher.relation(table)} WHERE pred_run_id IS NOT NULL"
                        if others.intersection(self.engine.query(f"{ids} LIMIT 1").to_series()):
                            found.append(str(table))
        return found

    def _run(self, run_id: str | None) -> dict[str, Any]:
        name, runs = self.name, self.runs
        if (run_id := run_id or self.current) is None:
            raise StoreError(f'"{name}" has no published run. Its last error: {runs["error"][-1]}')
        if run_id not in runs["run_id"]:
            raise UsageError(f'"{name}" has no run "{run_id}". {suggest(run_id, runs["run_id"].reverse())}')
        run = runs.filter(run_id=run_id).row(-1, named=True)
        if run["status"] == "failed":
            raise StoreError(f'Run {run_id} of "{name}" failed, so it has no results: {run["error"]}')
        return run

    def read(self, run_id: str | None = None, connection: Any = None) -> Results:
        """A run's results, by default the published ones. `connection` is where a report may find its table."""
        run = self._run(run_id)
        if run["run_id"] not in self.kept:
            raise StoreError(
                f'The results of run {run["run_id"]} of "{self.name}" were deleted by keep_runs.'
            )
        design = Design.model_validate(json.loads(run["design"]) | {"spec": json.loads(run["spec"])})
        origin = None
        if source := json.loads(run["source"] or "null"):
            where = None if source["file"] else connection
            origin = Origin(source["text"], where, Reading(**source["reading"]))
        tables = self.archives.read(run["run_id"], run["layout"], design.key_names)
        return Results(design, run["run_id"], run["started_at"], origin, *tables)


def list_runs(engine: Engine, schema: str | None, base: str | None) -> pl.DataFrame:
    """The log, with whether each run is published now, was rolled back, and still has its results."""
    objects = engine.publisher.objects(schema)
    log = read_runs(engine, schema, objects)
    if base:
        log = Stored(engine, Name(base, schema), objects, log).runs
    regressions = {
        each: Stored(engine, Name(each, schema), objects, log)
        for each in log.filter(status="success")["name"].unique()
    }

    def state(name: str, run_id: str, status: str) -> tuple[bool, bool, bool]:
        if status != "success":
            return False, False, False
        stored = regressions[name]
        return run_id == stored.current, run_id in stored.kept, run_id not in stored.lineage.standing

    states = [state(*row) for row in log.select("name", "run_id", "status").iter_rows()]
    columns = dict.fromkeys(["current", "kept", "rolled_back"], pl.Boolean)
    return log.drop("design", "layout").hstack(pl.DataFrame(states, columns, orient="row"))
