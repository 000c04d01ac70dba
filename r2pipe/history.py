"""The functions of the `r2pipe` package that work on stored runs."""

from typing import Any

import polars as pl

from r2pipe import changes
from r2pipe.engines import connect
from r2pipe.model import Model
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, validated
from r2pipe.store.ownership import parse_name
from r2pipe.store.publish import publish
from r2pipe.store.stored import Stored, list_runs


def load(
    database: Any, name: str, run_id: str | None = None, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
) -> Model:
    """A stored regression: the published run, or the one given."""
    with connect(database, validated(Resources, lock_timeout=lock_timeout)) as engine, engine.snapshot():
        return Model.of(Stored.of(engine, parse_name(name)).read(run_id, database))


def runs(database: Any, name: str | None = None, *, schema: str | None = None) -> pl.DataFrame:
    """The run log of one regression or of a whole schema, oldest first."""
    if name:
        target = parse_name(name)
        name, schema = target.base, target.schema or schema
    with connect(database, Resources()) as engine, engine.snapshot():
        return list_runs(engine, schema, name)


def diff(database: Any, name: str, before: str | None = None, after: str | None = None) -> pl.DataFrame:
    """What changed between two runs, by default the published one and the one before it."""
    target = parse_name(name)
    with connect(database, Resources()) as engine, engine.snapshot():
        stored = Stored.of(engine, target)
        later = stored.read(after)
        earlier = stored.read(before or stored.previous(later.run_id))
    return changes.diff(earlier, later)


def rollback(
    database: Any, name: str, run_id: str | None = None, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
) -> Model:
    """Publish an earlier run again, by default the one before the published one. No run is deleted."""
    target = parse_name(name)
    resources = validated(Resources, lock_timeout=lock_timeout)
    with (
        connect(database, resources, write=True, create=False) as engine,
        engine.publisher.transaction(target),
    ):
        stored = Stored.of(engine, target)
        results = stored.read(run_id or stored.previous(), database)
        publish(engine, target, results, action="rollback")
    return Model.of(results)
