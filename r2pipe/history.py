"""The functions of the `r2pipe` package that work on stored runs."""

from typing import Any

import polars as pl

from r2pipe import changes
from r2pipe.engines import connect
from r2pipe.model import Model
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, validated
from r2pipe.store import runs as log
from r2pipe.store.ownership import parse_name
from r2pipe.store.publish import publish


def load(
    database: Any, name: str, run_id: str | None = None, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
) -> Model:
    """A stored regression: the published run, or the one given."""
    with connect(database, validated(Resources, lock_timeout=lock_timeout)) as engine:
        return Model.of(log.read_run(engine, parse_name(name), run_id, database))


def runs(database: Any, name: str | None = None, *, schema: str | None = None) -> pl.DataFrame:
    """The run log of one regression or of a whole schema, oldest first."""
    if name:
        target = parse_name(name)
        name, schema = target.base, target.schema or schema
    with connect(database, Resources()) as engine:
        return log.list_runs(engine, schema, name)


def diff(database: Any, name: str, before: str | None = None, after: str | None = None) -> pl.DataFrame:
    """What changed between two runs, by default the published one and the one before it."""
    target = parse_name(name)
    with connect(database, Resources()) as engine:
        later = log.read_run(engine, target, after)
        earlier = log.read_run(engine, target, before or log.previous_run(engine, target, later.run_id))
    return changes.diff(earlier, later)


def rollback(
    database: Any, name: str, run_id: str | None = None, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
) -> Model:
    """Publish an earlier run again, by default the one before the published one. No run is deleted."""
    target = parse_name(name)
    resources = validated(Resources, lock_timeout=lock_timeout)
    with connect(database, resources, write=True, create=False) as engine, engine.transaction(target):
        results = log.read_run(engine, target, run_id or log.previous_run(engine, target), database)
        publish(engine, target, results)
    return Model.of(results)
