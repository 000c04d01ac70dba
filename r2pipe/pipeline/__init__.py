"""A dbt-style project: r2pipe.yml, SQL and Polars models, regressions and predictions. It is no scheduler."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from r2pipe.engines import connect
from r2pipe.errors import UsageError, suggest
from r2pipe.pipeline.compiling import compiled
from r2pipe.pipeline.config import find_project, load_config
from r2pipe.pipeline.graph import Graph
from r2pipe.pipeline.outcomes import RESULTS_FILE, NodeResult, recorded
from r2pipe.pipeline.run import Build
from r2pipe.pipeline.secrets import Secrets
from r2pipe.pipeline.steps import Orders
from r2pipe.settings import as_list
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
