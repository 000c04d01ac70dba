"""Runs the nodes in order. A failed node skips what depends on it, and the others go on."""

import json
import logging
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from polars.exceptions import PanicException

from r2pipe.engines import connect
from r2pipe.engines.base import Engine
from r2pipe.errors import R2PipeError, first_line
from r2pipe.pipeline.export import export
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.steps import Outcome, Step, spec_of
from r2pipe.results import new_run_id, now
from r2pipe.store import runs
from r2pipe.writing import replacing

log = logging.getLogger("r2pipe")

RESULTS_FILE = "target/run_results.json"

Status = Literal["success", "warn", "error", "skipped"]


@dataclass(frozen=True)
class NodeResult:
    name: str
    kind: str
    status: Status
    message: str
    seconds: float = 0.0
    run_id: str | None = None

    @property
    def failed(self) -> bool:
        return self.status in ("error", "skipped")


class Build:
    def __init__(self, graph: Graph, nodes: Sequence[Node]) -> None:
        self._graph, self._nodes = graph, nodes
        self._redact = graph.config.templating.secrets.redact
        self._started_at = now()
        self._width = max((len(node.name) for node in nodes), default=0)
        self.results: list[NodeResult] = []

    def run(self) -> None:
        config, complete = self._graph.config, False
        try:
            # On DuckDB this holds the file's lock throughout, so two builds take turns.
            with connect(config.database, config.settings, write=True) as engine:
                runs.read_runs(
                    engine, schema := config.settings.target_schema, engine.publisher.objects(schema)
                )
                for node in self._nodes:
                    self._report(self._run_node(engine, node))
                if folder := config.settings.export:
                    self._report(self._export(engine, config.folder / Path(folder).expanduser()))
            complete = True
        finally:
            self._write_results(complete)

    def _run_node(self, engine: Engine, node: Node) -> NodeResult:
        outcome, started = Outcome(), time.perf_counter()
        status: Status
        if blockers := [
            result.name for result in self.results if result.failed and result.name in node.needs
        ]:
            status, message = "skipped", f"needs {', '.join(blockers)}"
        elif error := _attempt(engine, Step(self._graph, engine, node, outcome).run, outcome.warnings):
            status, message = "error", error
        else:
            status = "warn" if outcome.warnings else "success"
            message = "; ".join([outcome.message, *outcome.warnings])
        run_id = outcome.results.run_id if outcome.results else None
        if node.kind == "regression" and status in ("error", "skipped"):
            run_id = self._log_failure(engine, node, outcome, message)
        return NodeResult(
            node.name, node.kind, status, self._redact(message), time.perf_counter() - started, run_id
        )

    def _log_failure(self, engine: Engine, node: Node, outcome: Outcome, message: str) -> str | None:
        causes = [
            f"{result.name} failed: {result.message}"
            for result in self.results
            if result.status == "error" and node in self._graph.select(f"{result.name}+")
        ]
        values = {
            "run_id": new_run_id(),
            "started_at": self._started_at,
            "spec": runs.describe_spec(spec_of(node), self._redact),
        }
        if outcome.results:
            values = runs.describe_run(outcome.results, self._redact)
        with suppress(R2PipeError), engine.scope():  # The database may be what failed.
            runs.log_failure(
                engine, self._graph.target(node.name), self._redact("; ".join(causes) or message), **values
            )
            return str(values["run_id"])
        return None

    def _export(self, engine: Engine, folder: Path) -> NodeResult:
        started, files = time.perf_counter(), []
        error = _attempt(engine, lambda: files.append(export(self._graph, engine, folder)), [])
        message = self._redact(error or f"{files[0]} files in {folder / 'current'}")
        return NodeResult(
            "export", "export", "error" if error else "success", message, time.perf_counter() - started
        )

    def _report(self, result: NodeResult) -> None:
        self.results.append(result)
        label = "ok" if result.status == "success" else result.status.upper()
        level = logging.INFO if result.status == "success" else logging.WARNING
        log.log(
            level,
            "%s",
            f"{label:7} {result.kind:10} {result.name:{self._width}} {result.seconds:5.1f} s  "
            f"{result.message}",
        )

    def _write_results(self, complete: bool) -> None:
        succeeded = complete and not any(result.failed for result in self.results)
        record = {
            "status": "success" if succeeded else "failed",
            "started_at": f"{self._started_at.isoformat()}Z",
            "finished_at": f"{now().isoformat()}Z",
            "results": [asdict(result) for result in self.results],
        }
        with replacing(self._graph.config.folder / RESULTS_FILE) as draft:
            draft.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _attempt(engine: Engine, work: Callable[[], None], warnings: list[str]) -> str | None:
    """Do the work, and return what went wrong, if anything. What it logs goes to `warnings` instead."""

    def divert(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            warnings.append(record.getMessage())
        return record.levelno != logging.WARNING

    log.addFilter(divert)
    try:
        with engine.scope():
            work()
    except R2PipeError as error:
        return str(error)
    except (Exception, PanicException) as error:  # A user's check, or a full disk, can raise anything.
        log.debug("%s", "".join(traceback.format_exception(error)))
        return f"{type(error).__name__}: {first_line(error)}"
    finally:
        log.removeFilter(divert)
    return None
