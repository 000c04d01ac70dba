"""Publishes the results as Parquet too, for readers who must never hold the database's lock."""

import re
import shutil
from pathlib import Path

from r2pipe.engines.base import Engine
from r2pipe.errors import StoreError
from r2pipe.pipeline.graph import Graph
from r2pipe.results import new_run_id, now
from r2pipe.store.archives import READABLE
from r2pipe.store.runs import RUNS

_SET = re.compile(r"set-\d{8}T\d{12}-[0-9a-f]{12}")


def export(graph: Graph, engine: Engine, folder: Path) -> int:
    """Write a new set of files, and then switch the link `current` to it. Returns the number of files."""
    names = [RUNS]
    for node in graph.nodes.values():
        if node.kind == "regression":
            names += [f"{node.name}_{suffix}" for suffix in READABLE]
        elif node.kind == "prediction":
            names.append(node.name)
    current, new = folder / "current", folder / f"set-{now():%Y%m%dT%H%M%S%f}-{new_run_id()}"
    if current.exists() and not current.is_symlink():
        raise StoreError(f'"{current}" is not a link that r2pipe made, so it will not be replaced.')
    try:
        new.mkdir(parents=True)
        with engine.snapshot():
            objects = engine.publisher.objects(graph.config.settings.target_schema)
            tables = [
                table
                for table in map(graph.target, names)
                if table.base in objects and objects[table.base].owner
            ]
            for table in tables:
                engine.save(
                    f"SELECT * FROM {engine.publisher.relation(table)}", new / f"{table.base}.parquet"
                )
        # The last set stays, as a reader may be in the middle of it.
        last = current.readlink().name if current.is_symlink() else new.name
        (link := new / "current").symlink_to(new.name, target_is_directory=True)
        link.replace(current)
        for entry in folder.iterdir():
            if _SET.fullmatch(entry.name) and entry.name < min(last, new.name):
                shutil.rmtree(entry)
    except OSError as error:
        raise StoreError(f'Cannot export to "{folder}": {error.strerror or error}') from error
    return len(tables)
