"""The functions of the `r2pipe` package that work on stored runs."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from r2pipe import changes
from r2pipe.engines import connect
from r2pipe.errors import UsageError
from r2pipe.model import Model
from r2pipe.pipeline import stored_runs
from r2pipe.results import Location
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, validated
from r2pipe.store.ownership import parse_name
from r2pipe.store.publish import publish
from r2pipe.store.stored import Stored, list_runs

log = logging.getLogger("r2pipe")


def load(
    database: Any, name: str, run_id: str | None = None, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
) -> Model:
    """A stored regression: the published run, or the one given."""
    target = parse_name(name)
    with connect(database, validated(Resources, lock_timeout=lock_timeout)) as engine, engine.snapshot():
        results = Stored.of(engine, target).read(run_id, database)
    location = Location(database, name, stored_runs.unhidden(results, database, target))
    return Model.of(replace(results, location=location))


def runs(database: Any, name: str | None = None, *, schema: str | None = None) -> pl.DataFrame:
    """The run log of one regression or of a whole schema, oldest first."""
    if name:
        target = parse_name(name)
        name, schema = target.base, target.schema or schema
    with connect(database, Resources()) as engine, engine.snapshot():
        return list_runs(engine, schema, name)


def diff(
    database: Any, name: str, before: str | None = None, after: str | None = None, *, term: str | None = None
) -> pl.DataFrame:
    """What changed between two runs, by default the published one and the one published before it."""
    with connect(database, Resources()) as engine, engine.snapshot():
        stored = Stored.of(engine, parse_name(name))
        later = stored.read(after)
        earlier = stored.read(before or stored.previous(later.run_id))
    return changes.diff(earlier, later, term)


def rollback(
    database: Any,
    name: str,
    run_id: str | None = None,
    *,
    vars: Mapping[str, Any] | None = None,
    lock_timeout: float | None = None,
) -> Model:
    """Publish an earlier run again, by default the one published before the present one. No run is deleted.

    Given a project's folder for `database`, it also builds what depends on the regression, with these `vars`.
    """
    resources = Resources() if lock_timeout is None else validated(Resources, lock_timeout=lock_timeout)
    if stored_runs.is_project(database):
        return Model.of(stored_runs.roll_back(Path(database), name, run_id, vars or {}, lock_timeout))
    if vars:
        raise UsageError("vars are for a rollback in a project.")
    target = parse_name(name)
    with connect(database, resources, write=True, create=False) as engine:
        with engine.publisher.transaction(target):
            stored = Stored.of(engine, target)
            results = stored.read(run_id or stored.previous(), database)
            publish(engine, target, results, action="rollback")
        if stale := stored.predictions_of_other_runs(results.run_id):
            log.warning(
                "These still hold the predictions of another run, so score them again: %s.", ", ".join(stale)
            )
    return Model.of(results)
