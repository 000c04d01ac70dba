"""What a project adds to a stored run: a rollback of its whole chain, and the secrets that the log hides."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from r2pipe.engines import connect, located
from r2pipe.engines.base import Name
from r2pipe.errors import UsageError, suggest
from r2pipe.origin import Origin
from r2pipe.pipeline.config import FILE, find_project, load_config
from r2pipe.pipeline.graph import Graph
from r2pipe.pipeline.run import Build
from r2pipe.pipeline.secrets import Secrets
from r2pipe.pipeline.steps import Orders
from r2pipe.results import Results
from r2pipe.spec import Spec
from r2pipe.store.location import hides_secrets
from r2pipe.store.stored import Stored


def is_project(place: Any) -> bool:
    # Unlike Path.is_file, this does not raise for a URL that is too long to be a file's name.
    return isinstance(place, str | os.PathLike) and os.path.isfile(Path(place, FILE))  # noqa: PTH113


def roll_back(
    folder: Path, name: str, run_id: str | None, variables: Mapping[str, Any], lock_timeout: float | None
) -> Results:
    """Publish an earlier run of a regression again, together with all that is built from it."""
    with (secrets := Secrets()).hidden():
        graph = Graph(config := load_config(folder, variables, secrets))
        regressions = config.settings.regressions
        if (node := graph.regression_named(name)) is None:
            raise UsageError(f'The project has no regression "{name}". {suggest(name, regressions)}')
        resources = config.settings
        if lock_timeout is not None:
            resources = resources.model_copy(update={"lock_timeout": lock_timeout})
        with connect(config.database, resources, write=True, create=False) as engine:
            with engine.snapshot():
                stored = Stored.of(engine, graph.target(node.name))
                results = stored.read(run_id or stored.previous(), config.database)
            # A regression that is fitted on this one's results is bound to change with them.
            Build(graph, engine, Orders(list(regressions), {node.name: results}), []).run([node])
    return results


def project_with(name: str, variables: Mapping[str, Any]) -> Path | None:
    """The folder of the project around the working folder, if that has this regression."""
    if (folder := find_project(Path())) is None:
        return None
    with (secrets := Secrets()).hidden():
        return folder if Graph(load_config(folder, variables, secrets)).regression_named(name) else None


def unhidden(results: Results, database: Any, name: Name) -> tuple[Origin, Spec] | None:
    """A run's source and spec with their secrets, if the project around the working folder made it."""
    if not (hides_secrets(results) and results.origin and isinstance(database, str | os.PathLike)):
        return None
    with suppress(UsageError):
        config = load_config(Path(), {}, secrets := Secrets())
        # A secret must not be sent to any database but the project's own.
        places = (located(os.fspath(database), Path()), config.database)
        if len({place.resolve() if isinstance(place, Path) else place for place in places}) > 1:
            return None
        if node := (graph := Graph(config)).regression_named(name.base):
            source, where, spec = (
                graph.relation(node.settings.source),
                node.settings.where,
                results.design.spec,
            )
            if (secrets.redact(source), where and secrets.redact(where)) == (
                results.origin.source,
                spec.where,
            ):
                return Origin(source, database), spec.model_copy(update={"where": where})
    return None
