"""What running each kind of node does: compute, test, and write to the chain's staging."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import polars as pl

from r2pipe.engines.base import Engine, Name
from r2pipe.errors import DataError, EngineError, first_line
from r2pipe.origin import Origin
from r2pipe.pipeline import user_code
from r2pipe.pipeline.data_tests import check_rows, failures, require_passed
from r2pipe.pipeline.file_sources import as_declared, read_source
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.regression import Outcome, RegressionRun
from r2pipe.pipeline.screening import put_for, screened
from r2pipe.pipeline.staging import Staging
from r2pipe.results import Results
from r2pipe.sources.frames import for_sql
from r2pipe.sources.rows import Rows
from r2pipe.sources.tables import open_table
from r2pipe.store import predictions
from r2pipe.store.previews import PREVIEWED, preview
from r2pipe.store.publish import publish
from r2pipe.store.stored import Stored


@dataclass(frozen=True)
class Orders:
    """The regressions to `accept` in spite of the tests against their published run, and the runs to `restore`."""

    accept: Collection[str] = ()
    restore: Mapping[str, Results] = field(default_factory=dict)


class Context:
    """What a Python model is given."""

    def __init__(self, step: "Step") -> None:
        self._step = step
        self.var = step.graph.config.templating.var

    def ref(self, name: str) -> pl.DataFrame:
        if not self._step.graph.may_read(self._step.node, name):
            raise DataError(f'Read "{name}" through the model\'s own argument, so that the order is known.')
        return self._step.engine.query(self._step.open(name).select)

    source = ref


@dataclass(frozen=True)
class Step:
    graph: Graph
    engine: Engine
    staging: Staging
    orders: Orders
    node: Node
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def target(self) -> Name:
        return self.graph.target(self.node.name)

    @cached_property
    def regression(self) -> RegressionRun:
        redact = self.graph.config.templating.secrets.redact
        return RegressionRun(self.engine, self.target, self.node.settings, self.outcome, redact)

    def run(self) -> None:
        {
            "source": self._source,
            "model": self._python_model if self.node.is_python else self._sql_model,
            "regression": self._regression,
            "prediction": self._prediction,
        }[self.node.kind]()

    def open(self, name: str) -> Rows:
        return replace(open_table(self.engine, self.staging.relation(name)), label=f'"{name}"')

    def _source(self) -> None:
        node, table = self.node, self.node.settings.table
        if node.settings.path:
            rows = self._screened(read_source(self.graph, node, self.engine))
            self._store(as_declared(rows, node.contract), node.name)
        elif node.is_table:
            self._store(self._screened(open_table(self.engine, table)), f"{node.name}_valid")
        else:
            self._test(self._screened(open_table(self.engine, table)))
            self.outcome.message = f"table {table}"

    def _sql_model(self) -> None:
        engine, node, settings = self.engine, self.node, self.node.settings
        try:
            view = engine.view(self.graph.model_sql(node, self.staging.relation))
            rows = Rows.of(engine, view, f'"{node.name}"', stable=False)
        except EngineError as error:
            raise DataError(f"{node.file}: {error}") from error
        if node.is_table:
            audited = node.contract or settings.tests or not engine.dialect.has_transactions
            try:
                self._store(self._screened(rows.stabilized() if audited else rows), node.name)
            except DataError:
                self.outcome.rows_failed = True
                raise
            return
        self._test(rows)
        self._write("view", node.name, self.graph.model_sql(node), rows)
        self.outcome.message = "view"

    def _python_model(self) -> None:
        folder, file = self.graph.config.folder, self.node.place
        with user_code.running_in(folder):
            frame = user_code.call_model(folder / file, Context(self))
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise DataError(
                f"{file}: model returned {type(frame).__name__}, not a Polars DataFrame or LazyFrame."
            )
        try:
            relation = self.engine.load(for_sql(frame.lazy()))
        except pl.exceptions.PolarsError as error:
            line = user_code.last_return(self.node.code)
            raise DataError(
                f"{file}, line {line}: the frame that it returns cannot be computed: {first_line(error)}"
            ) from error
        self._store(self._screened(Rows.of(self.engine, relation, f'"{self.node.name}"')), self.node.name)

    def _regression(self) -> None:
        engine, name, run = self.engine, self.node.name, self.regression
        reserved = [each.lower() for each in self.graph.nodes]
        if results := self.orders.restore.get(name):
            self.outcome.results, self.outcome.message = results, f"back to run {results.run_id}"
            action = partial(publish, engine, self.target, results, action="rollback", reserved=reserved)
        else:
            rows = self.open(source := self.node.settings.source)
            if self.staging.in_transaction:  # There the fit gets no snapshot of its own, so it needs a copy.
                rows = replace(rows, stable=False)
            results = run.fit(rows, self.node.contract, Origin(self.graph.relation(source), engine))
            self.staging.begin()
            run.test(results, accept=name in self.orders.accept, how_to_accept=f"build with --accept {name}")
            action = partial(run.publish, results, self.graph.config.settings.keep_runs, reserved)
        self.staging.results[name] = results
        previews = {
            table: partial(preview, engine, self.target, results, suffix)
            for suffix in PREVIEWED
            if (table := f"{name}_{suffix}") in self.graph.made_by(self.node)
        }
        self.staging.write(action, previews)

    def _prediction(self) -> None:
        engine, settings = self.engine, self.node.settings
        results = self.staging.results.get(settings.regression)
        results = results or Stored.of(engine, self.graph.target(settings.regression)).read()
        staged, statuses = predictions.stage(
            results, self.open(settings.source), settings.on_extrapolation, residuals=settings.with_residuals
        )
        if not statuses:
            raise DataError(f'There are no rows in "{settings.source}", so there is nothing to score.')
        self._test(staged, statuses)
        action = partial(predictions.publish_predictions, staged, self.target)
        self.staging.write(action, {self.node.name: partial(engine.translate, staged.select)})
        self.outcome.message = ", ".join(f"{count:,} {status}" for status, count in statuses.items())

    def _screened(self, rows: Rows) -> Rows:
        return screened(rows, self.node.contract, self.node.settings, self.target, self.outcome.warnings)

    def _test(self, rows: Rows, statuses: Mapping[str, int] = {}) -> None:
        tests = self.node.settings.tests
        if self.orders.restore:
            # An older run knows fewer of today's rows, which must not stand in the way of going back to it.
            tests = [test if test.expect else test.model_copy(update={"severity": "warn"}) for test in tests]
        self.outcome.warnings += require_passed(
            failures(tests, lambda test: check_rows(test, rows, statuses))
        )

    def _store(self, rows: Rows, name: str) -> None:
        self._test(rows)
        self._write("table", name, self.engine.translate(rows.select), rows)
        written = self.engine.publisher.relation(self.graph.target(name))
        written = rows.relation if self.staging.is_previewed(name) else written
        self.outcome.message = f"{self.engine.value(f'SELECT count(*) AS n FROM {written}'):,} rows"

    def _write(self, kind: Literal["table", "view"], name: str, native: str, rows: Rows) -> None:
        comment = f"Built from {self.node.place}."
        action = partial(put_for, self.target, self.engine, kind, self.graph.target(name), native, comment)
        self.staging.write(action, {name: partial(self.engine.translate, rows.select)})
