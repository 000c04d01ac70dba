"""One run of a regression from its settings: fitted, tested, and then published or logged as failed."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from r2pipe.engines.base import Engine, Name
from r2pipe.errors import R2PipeError, UsageError
from r2pipe.fitting import fit_rows
from r2pipe.origin import Origin
from r2pipe.pipeline import user_code
from r2pipe.pipeline.data_tests import Failure, check_change, check_results, failures, require_passed
from r2pipe.pipeline.screening import screened
from r2pipe.pipeline.settings import CHANGE_TESTS, FitSettings, RegressionSettings, Test
from r2pipe.results import Results, new_run_id, now
from r2pipe.sources.contracts import as_schema
from r2pipe.sources.rows import Rows
from r2pipe.sources.tables import exactly_typed
from r2pipe.spec import Spec
from r2pipe.store import runs
from r2pipe.store.publish import publish, require_fitted
from r2pipe.store.stored import Stored
from r2pipe.terms import binding

DEFAULT_LOSS_TEST = Test(max_lost_share=0.5)


@dataclass
class Outcome:
    """Filled in as a node runs, so that a failure can tell how far it got."""

    message: str = ""
    warnings: list[str] = field(default_factory=list)
    results: Results | None = None
    rows_failed: bool = False


@dataclass
class RegressionRun:
    """`logged` is what the run log says of it beyond its results."""

    engine: Engine
    name: Name
    settings: FitSettings
    outcome: Outcome = field(default_factory=Outcome)
    redact: runs.Redact = str
    logged: dict[str, Any] = field(default_factory=dict)
    started_at: datetime = field(default_factory=now)

    def fit(self, rows: Rows, contract: Any, origin: Origin | None) -> Results:
        spec = self.settings.spec
        rows = exactly_typed(rows, binding.needs_of(spec))
        if contract:
            rows = screened(rows.stabilized(), contract, self.settings, self.name, self.outcome.warnings)
        with self.engine.snapshot():
            results = self.outcome.results = fit_rows(rows, spec, origin)
        self.logged |= runs.describe_run(results, self.redact)
        require_fitted(results)
        warned = (results.summary["n_warnings"] > 0).sum()
        self.outcome.message = f"{results.n_fitted:,} of {results.summary.height:,} groups fitted"
        self.outcome.message += f", {warned:,} with warnings" if warned else ""
        if results.design.time_detected and results.design.time:
            self.outcome.message += f', with "{results.design.time.name}" as the time'
        return results

    def test(self, results: Results, *, accept: bool, how_to_accept: str) -> None:
        """Raise unless the results may be published. Call it in the transaction that will publish them."""
        own = (test for test in self.settings.tests if test.kind not in CHANGE_TESTS)
        failed = failures(own, lambda test: check_results(test, results))
        changed = self._failed_changes(results)
        blocking = [(test, found) for test, found in changed if test.severity == "error"]
        if accept and blocking:
            changed = [failure for failure in changed if failure not in blocking]
        advice = f" If that is right, {how_to_accept}." if blocking and not accept else ""
        self.outcome.warnings += require_passed([*failed, *changed], advice)
        if blocking:
            self.logged["accepted"] = "; ".join(found for _, found in blocking)
            self.outcome.warnings.append(f"accepted: {self.logged['accepted']}")

    def _failed_changes(self, results: Results) -> list[Failure]:
        stored = Stored.of(self.engine, self.name)
        if stored.current is None:
            return []
        published = stored.read()
        tests = [test for test in self.settings.tests if test.kind in CHANGE_TESTS]
        if all(test.kind != DEFAULT_LOSS_TEST.kind for test in tests) and self._same_settings(published):
            tests.append(DEFAULT_LOSS_TEST)

        def check(test: Test) -> str | None:
            try:
                return check_change(test, published, results)
            except UsageError as error:
                self.outcome.warnings.append(f"{test.kind} was not tested: {error}")
                return None

        return failures(tests, check)

    def _same_settings(self, published: Results) -> bool:
        specs = published.design.spec, Spec.model_validate_json(self.logged["spec"])
        # The kind of standard error loses no row, and its default differs between releases.
        before, after = (spec.model_dump(exclude={"se"}) for spec in specs)
        if isinstance(self.settings, RegressionSettings) and published.origin:
            return before == after and published.origin.source == json.loads(self.logged["source"])["text"]
        return before == after

    def publish(self, results: Results, keep_runs: int | None = None, reserved: Collection[str] = ()) -> None:
        keep_runs = self.settings.keep_runs or keep_runs
        publish(self.engine, self.name, results, keep_runs=keep_runs, logged=self.logged, reserved=reserved)

    def log_failure(self, error: str) -> str | None:
        """Returns the failed run's id, unless the database is what failed."""
        spec = runs.describe_spec(self.settings.spec, self.redact)
        values = {"run_id": new_run_id(), "started_at": self.started_at, "spec": spec, **self.logged}
        with suppress(R2PipeError), self.engine.scope():
            runs.log_failure(self.engine, self.name, self.redact(error), **values | {"accepted": None})
            return str(values["run_id"])
        return None


def fit_and_publish(
    engine: Engine,
    name: Name,
    rows: Rows,
    settings: FitSettings,
    *,
    origin: Origin | None = None,
    folder: Path = Path(),
    accept: bool = False,
    how_to_accept: str = "accept this run",
    invocation_id: str | None = None,
    before_publish: Callable[[Results], None] | None = None,
) -> Outcome:
    """Build a regression outside a project. A failure is logged and raised, and the published run stays.

    A contract is imported from `folder`. `before_publish` runs after the tests, in the same transaction.
    """
    run = RegressionRun(engine, name, settings, logged={"invocation_id": invocation_id})
    try:
        contract = settings.contract and as_schema(user_code.load_schema(settings.contract, folder))
        results = run.fit(rows, contract, origin)
        with engine.publisher.transaction(name):
            run.test(results, accept=accept, how_to_accept=how_to_accept)
            if before_publish:
                before_publish(results)
            run.publish(results)
    except R2PipeError as error:
        run.log_failure(str(error))
        raise
    return run.outcome
