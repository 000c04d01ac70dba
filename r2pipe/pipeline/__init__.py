"""A dbt-style project: r2pipe.yml, SQL and Polars models, regressions and predictions. It is no scheduler."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from r2pipe.engines import connect
from r2pipe.engines.base import Name
from r2pipe.errors import UsageError, suggest
from r2pipe.origin import Origin
from r2pipe.pipeline.compiling import compiled
from r2pipe.pipeline.config import find_project, load_config
from r2pipe.pipeline.graph import Graph
from r2pipe.pipeline.outcomes import RESULTS_FILE, NodeResult, recorded
from r2pipe.pipeline.run import Build
from r2pipe.pipeline.secrets import Secrets
from r2pipe.pipeline.steps import Orders
from r2pipe.results import Results
from r2pipe.settings import as_list
from r2pipe.spec import Spec
from r2pipe.store.location import hides_secrets
from r2pipe.store.stored import Stored
from r2pipe.writing import replacing

Selectors = str | Iterable[str] | None


def build(
    project: str | os.PathLike[str] = ".",
    select: Selectors = None,
    vars: Mapping[str, Any] | None = None,
    *,
    accept: Selectors = None,
) -> list[NodeResult]:
    """Build a project's nodes. If any fails, the unrelated ones still run, and then BuildError is raised.

    The regressions in `accept` are published even if they fail the tests against their published run.
    """
    if folder := find_project(Path(project)):
        # A build that cannot even start must not leave the last one's success on file.
        with suppress(OSError):
            (folder / RESULTS_FILE).unlink()
    with (secrets := Secrets()).hidden():
        graph = Graph(load_config(Path(project), vars or {}, secrets))
        nodes, config = graph.select(select), graph.config
        for name in set(as_list(accept)) - config.settings.regressions.keys():
            raise UsageError(
                f'--accept: no regression "{name}". {suggest(name, config.settings.regressions)}'
            )
        # On DuckDB the connection holds the file's lock throughout, so two builds take turns.
        with (
            recorded(config.folder) as results,
            connect(config.database, config.settings, write=True) as engine,
        ):
            Build(graph, engine, Orders(accept=as_list(accept)), results).run(nodes)
    return results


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
    """A run's source and spec with their secrets, if the project at hand and its environment account for them."""
    if not hides_secrets(results) or results.origin is None:
        return None
    for start in (Path(), *([Path(database).parent] if isinstance(database, str | os.PathLike) else [])):
        with suppress(UsageError):
            graph = Graph(load_config(start, {}, secrets := Secrets()))
            if (node := graph.regression_named(name.base)) is None:
                continue
            source, where, stored = (
                graph.relation(node.settings.source),
                node.settings.where,
                results.design.spec,
            )
            if (secrets.redact(source), where and secrets.redact(where)) == (
                results.origin.source,
                stored.where,
            ):
                return Origin(source, database), stored.model_copy(update={"where": where})
    return None


def compile_project(folder: Path, select: Selectors, variables: Mapping[str, Any]) -> str:
    """The SQL of each node, which is also written to target/compiled/."""
    with (secrets := Secrets()).hidden():
        graph = Graph(load_config(folder, variables, secrets))
        parts = []
        for node, sql in compiled(graph, graph.select(select)):
            parts.append(secrets.redact(f"-- {node.kind} {node.name}\n{sql}\n;\n"))
            with replacing(graph.config.folder / "target" / "compiled" / f"{node.name}.sql") as draft:
                draft.write_text(parts[-1], encoding="utf-8")
    return "\n".join(parts)


def init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f'"{folder}" is not an empty folder. Give a new one, so that nothing is overwritten.'
        )
    built = shutil.ignore_patterns("__pycache__", "target", "*.duckdb*", "*.html")
    try:
        shutil.copytree(
            Path(__file__).parents[1] / "starter",
            folder,
            ignore=built,
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
        (folder / ".gitignore").write_text("__pycache__/\ntarget/\n*.duckdb\n*.duckdb.wal\n")
    except OSError as error:
        raise UsageError(f'Cannot create "{folder}": {error}') from error
