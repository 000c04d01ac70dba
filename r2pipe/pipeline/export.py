"""Publishes the results as Parquet too, for readers who must never hold the database's lock."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from r2pipe import scratch
from r2pipe.engines.base import Engine
from r2pipe.errors import StoreError
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.staging import Staging
from r2pipe.results import new_run_id, now
from r2pipe.sources.tables import open_table
from r2pipe.store.archives import READABLE
from r2pipe.store.ownership import prediction, regression
from r2pipe.store.runs import LOGS

_SET = re.compile(r"set-\d{8}T\d{12}-[0-9a-f]{12}")


class Export:
    """Each set of files is a folder, and the link `current` is switched from one to the next.

    A chain's files are written before it commits, so a full disk leaves the database as it was too.
    """

    def __init__(self, graph: Graph, engine: Engine, folder: Path) -> None:
        self._graph, self._engine, self._folder = graph, engine, folder
        self.current = folder / "current"
        self._first = self.current.readlink().name if self.current.is_symlink() else ""
        # The nodes whose files this build has not yet brought up to date.
        self._stale = [node for node in graph.nodes.values() if node.kind in ("regression", "prediction")]

    @contextmanager
    def new_set(self, *, optional: bool = False) -> Iterator[Path]:
        """A folder for `write`. If the block succeeds it gains the other files and becomes the current set.

        An `optional` set is dropped if another build has switched the link meanwhile, since its files are newer.
        """
        replaced = self.current.resolve()
        if self.current.exists() and not self.current.is_symlink():
            raise StoreError(f'"{self.current}" is not a link that r2pipe made, so it will not be replaced.')
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with scratch.folder(self._folder) as private:
                (draft := private / "set").mkdir()
                yield draft
                # Another build may be switching to a set with another chain's new files.
                with self._engine.publisher.transaction(self._graph.target("r2pipe_export")):
                    if not optional or self.current.resolve() == replaced:
                        self._switch_to(draft)
        except OSError as error:
            raise StoreError(f'Cannot export to "{self._folder}": {error.strerror or error}') from error

    def _switch_to(self, draft: Path) -> None:
        for name in (name for node in self._graph.nodes.values() for name in self._names(node)):
            old, file = _file(self.current, name), _file(draft, name)
            if old.exists() and not file.exists():
                file.hardlink_to(old)
        new = draft.rename(self._folder / f"set-{now():%Y%m%dT%H%M%S%f}-{new_run_id()}")
        draft.symlink_to(new.name, target_is_directory=True)
        draft.replace(self.current)

    def write(self, folder: Path, nodes: Iterable[Node], staging: Staging | None = None) -> None:
        """The logs, and the tables of these nodes."""
        engine, graph = self._engine, self._graph
        objects = engine.publisher.objects(graph.config.settings.target_schema)
        for log in LOGS.keys() & objects.keys():
            engine.save(f"SELECT * FROM {engine.publisher.relation(graph.target(log))}", _file(folder, log))
        for node in nodes:
            target = graph.target(node.name)
            owner = regression(target) if node.kind == "regression" else prediction(target)
            for name in self._names(node):
                published = (existing := objects.get(name.lower())) and existing.owner == owner
                if published or (staging and staging.is_previewed(name)):
                    relation = (staging or graph).relation(name)
                    engine.save(open_table(engine, relation).select, _file(folder, name))

    def mark_done(self, nodes: Sequence[Node]) -> None:
        self._stale = [node for node in self._stale if node not in nodes]

    def finish(self, *, logs_changed: bool) -> int:
        """Export what no chain did, which also mends an export that a killed build left behind the database.

        Returns the number of files.
        """
        if self._stale or logs_changed or not self.current.exists():
            with self.new_set(optional=True) as folder, self._engine.snapshot():
                self.write(folder, self._stale)
        # The set that the build began with stays, as a reader may be in the middle of it.
        for entry in self._folder.iterdir():
            if _SET.fullmatch(entry.name) and entry.name < min(self._first, self.current.readlink().name):
                shutil.rmtree(entry)
        return len(list(self.current.iterdir()))

    def _names(self, node: Node) -> list[str]:
        if node.kind == "regression":
            names = (f"{node.name}_{suffix}" for suffix in (*READABLE, "wide"))
            return [name for name in names if name in self._graph.made_by(node)]
        return [node.name] if node.kind == "prediction" else []


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name.lower()}.parquet"
