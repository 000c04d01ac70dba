"""Runs a build's chains in order. A failed chain publishes nothing, and the unrelated ones go on."""

import logging
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from polars.exceptions import PanicException

from r2pipe.engines.base import Engine
from r2pipe.errors import BuildError, R2PipeError, first_line
from r2pipe.pipeline.chains import Chain, Plan
from r2pipe.pipeline.export import Export
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.outcomes import NodeResult, Status, closing
from r2pipe.pipeline.screening import put_for
from r2pipe.pipeline.staging import Staging
from r2pipe.pipeline.steps import Orders, Step
from r2pipe.store import runs

log = logging.getLogger("r2pipe")


class _NodeFailedError(Exception):
    """Undoes a chain. The node's own result says why."""


class Build:
    def __init__(self, graph: Graph, engine: Engine, orders: Orders, results: list[NodeResult]) -> None:
        """Each node's result is added to `results` once it is certain."""
        self._graph, self._engine, self._orders, self._results = graph, engine, orders, results
        config = graph.config
        self._redact = config.templating.secrets.redact
        objects = engine.publisher.objects(config.settings.target_schema)
        runs.read_runs(engine, config.settings.target_schema, objects)  # A newer format is refused here.
        self._plan = Plan(graph, objects, orders.restore)
        folder = config.settings.export
        self._export = Export(graph, engine, config.folder / Path(folder).expanduser()) if folder else None
        self._width = max(map(len, graph.nodes), default=0)
        # The nodes of commits that began, and were not seen to end.
        self._in_doubt: list[Node] = []
        self._emptied: list[Node] = []

    def run(self, selected: Sequence[Node]) -> None:
        """Raises BuildError if a node fails."""
        chains = self._plan.chains(selected)
        nodes = [node for chain in chains for node in chain.nodes]
        try:
            for chain in chains:
                self._run_chain(chain)
        except KeyboardInterrupt:
            if self._in_doubt:
                self._finish_export()
            log.warning(
                "Interrupted. %s", closing(self._plan, nodes, self._results, self._in_doubt, self._emptied)
            )
            raise
        self._finish_export()
        fates = closing(self._plan, nodes, self._results, self._in_doubt, self._emptied)
        if not (failed := ", ".join(result.name for result in self._results if result.status == "error")):
            log.info("%s", fates)
        elif self._orders.restore:
            advice = "To roll back the regression alone, name its database instead of the project."
            raise BuildError(f"The rollback failed at {failed}. {fates} {advice}", self._results)
        else:
            raise BuildError(f"The build failed at {failed}. {fates}", self._results)

    def _run_chain(self, chain: Chain) -> None:
        staging = Staging(self._graph, self._engine, chain)
        steps = [Step(self._graph, self._engine, staging, self._orders, node) for node in chain.nodes]
        done: dict[str, NodeResult] = {}
        failed = {result.name for result in self._results if result.failed}
        blockers = failed & set().union(*map(self._plan.inputs, chain.nodes))
        if not blockers:
            error = _attempt(lambda: self._publish(chain, staging, steps, done))
            # After the commit only the export's link can fail, and the end of the build tries that again.
            if error and not staging.committed and not any(result.failed for result in done.values()):
                # The export's files or the commit failed, which counts against the chain's first node.
                first = chain.nodes[0]
                done[first.name] = NodeResult(first.name, first.kind, "error", error)
            blockers = {name for name, result in done.items() if result.failed}
        for step in steps:
            result = done.get(step.node.name)
            if not result or (blockers and not result.failed):
                result = self._held_back(step.node, blockers, result.seconds if result else 0.0)
            if step.outcome.rows_failed and self._plan.shows_its_input(step.node):
                self._empty_view(step)
            if result.failed and step.node.kind == "regression" and not self._orders.restore:
                result = replace(result, run_id=step.regression.log_failure(self._cause(chain, result, done)))
            self._report(result)
        if staging.committed:
            del self._in_doubt[-len(chain.nodes) :]

    def _publish(
        self, chain: Chain, staging: Staging, steps: list[Step], done: dict[str, NodeResult]
    ) -> None:
        export = self._export if chain.regressions else None
        with self._engine.scope(), export.new_set() if export else nullcontext() as folder, staging.block():
            for step in steps:
                if chain.regressions and step.node.kind != "regression":
                    staging.begin()  # Or another build could publish a run after this node has read the last.
                done[step.node.name] = result = _run_step(step)
                if result.failed:
                    raise _NodeFailedError
            staging.publish()
            if export and folder:
                export.write(folder, chain.nodes, staging)
            self._in_doubt += chain.nodes
        if export:
            export.mark_done(chain.nodes)

    def _held_back(self, node: Node, blockers: set[str], seconds: float) -> NodeResult:
        if node in self._in_doubt:
            message = "the commit of its chain failed"
        elif needed := blockers & self._plan.inputs(node):
            message = f"needs {', '.join(sorted(needed))}"
        else:
            message = f"held back, as its chain needs {', '.join(sorted(blockers))}"
        return NodeResult(node.name, node.kind, "skipped", message, seconds)

    def _empty_view(self, step: Step) -> None:
        """For a model that was built as a view before it had tests, and so has no good rows to go back to."""
        nothing = f"SELECT * FROM (\n{self._graph.model_sql(step.node)}\n) AS failed WHERE false"
        with suppress(R2PipeError):
            put_for(step.target, self._engine, "view", step.target, nothing, f"Built from {step.node.place}.")
            self._emptied.append(step.node)

    def _cause(self, chain: Chain, own: NodeResult, done: Mapping[str, NodeResult]) -> str:
        """Why a regression was not published, for the run log."""
        if own.status == "error":
            return own.message
        results = {**done, **{result.name: result for result in self._results}}
        related = (
            results.get(node.name) for node in self._graph.select(f"+{each.name}" for each in chain.nodes)
        )
        return "; ".join(
            f"{each.name} failed: {each.message}" for each in related if each and each.status == "error"
        )

    def _finish_export(self) -> None:
        if not (export := self._export):
            return
        started, files = time.perf_counter(), []
        logs_changed = any(result.failed for result in self._results)
        error = _attempt(lambda: files.append(export.finish(logs_changed=logs_changed)))
        message = error or f"{files[0]} files in {export.current}"
        self._report(
            NodeResult(
                "export", "export", "error" if error else "success", message, time.perf_counter() - started
            )
        )

    def _report(self, result: NodeResult) -> None:
        self._results.append(result := replace(result, message=self._redact(result.message)))
        label = "ok" if result.status == "success" else result.status.upper()
        log.log(
            logging.INFO if result.status == "success" else logging.WARNING,
            "%s",
            f"{label:7} {result.kind:10} {result.name:{self._width}} {result.seconds:5.1f} s  "
            f"{result.message}",
        )


def _run_step(step: Step) -> NodeResult:
    outcome, started = step.outcome, time.perf_counter()

    def divert(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            outcome.warnings.append(record.getMessage())
        return record.levelno != logging.WARNING

    log.addFilter(divert)
    try:
        error = _attempt(step.run)
    finally:
        log.removeFilter(divert)
    status: Status = "error" if error else "warn" if outcome.warnings else "success"
    message = error or "; ".join([outcome.message, *outcome.warnings])
    run_id = outcome.results.run_id if outcome.results else None
    return NodeResult(step.node.name, step.node.kind, status, message, time.perf_counter() - started, run_id)


def _attempt(work: Callable[[], None]) -> str | None:
    """Do the work, and return what went wrong, if anything."""
    try:
        work()
    except R2PipeError as error:
        return str(error)
    except (Exception, PanicException) as error:  # A user's check, or a full disk, can raise anything.
        log.debug("%s", "".join(traceback.format_exception(error)))
        return f"{type(error).__name__}: {first_line(error)}"
    return None
