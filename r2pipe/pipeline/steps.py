"""What running each kind of node does: stage, audit, publish."""

from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from r2pipe.engines.base import Engine
from r2pipe.errors import DataError, EngineError, first_line
from r2pipe.fitting import fit_rows
from r2pipe.origin import Origin
from r2pipe.pipeline import user_code
from r2pipe.pipeline.data_tests import audit_regression, audit_rows
from r2pipe.pipeline.file_sources import as_declared, read_source
from r2pipe.pipeline.graph import Graph, Node
from r2pipe.pipeline.quarantine import quarantine
from r2pipe.results import Results
from r2pipe.sources.contracts import Audit
from r2pipe.sources.frames import for_sql
from r2pipe.sources.rows import Rows
from r2pipe.sources.tables import open_table
from r2pipe.spec import Spec
from r2pipe.store import predictions, runs
from r2pipe.store.ownership import replace_relation
from r2pipe.store.publish import publish, require_fitted
from r2pipe.store.stored import Stored
from r2pipe.terms import binding


@dataclass
class Outcome:
    """Filled in as a node runs, so that a failure can tell how far it got."""

    message: str = ""
    warnings: list[str] = field(default_factory=list)
    results: Results | None = None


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
    node: Node
    outcome: Outcome

    def run(self) -> None:
        {
            "source": self._source,
            "model": self._python_model if self.node.is_python else self._sql_model,
            "regression": self._regression,
            "prediction": self._prediction,
        }[self.node.kind]()

    def open(self, name: str) -> Rows:
        return replace(open_table(self.engine, self.graph.relation(name)), label=f'"{name}"')

    def _source(self) -> None:
        settings = self.node.settings
        if settings.path:
            rows = self._checked(read_source(self.graph, self.node, self.engine))
            self._store(as_declared(rows, self.node.contract), self.node.name)
        elif self.node.quarantines:
            self._store(self._checked(open_table(self.engine, settings.table)), f"{self.node.name}_valid")
        else:
            self.outcome.warnings += audit_rows(
                settings.tests, self._checked(open_table(self.engine, settings.table))
            )
            self.outcome.message = f"table {settings.table}"

    def _sql_model(self) -> None:
        engine, node, sql = self.engine, self.node, self.graph.model_sql(self.node)
        try:
            rows = Rows.of(engine, engine.view(sql), f'"{node.name}"', stable=False)
        except EngineError as error:
            raise DataError(f"{node.file}: {error}") from error
        if node.settings.materialized == "table" or node.quarantines:
            audited = node.contract or node.settings.tests
            self._store(self._checked(rows.stabilized() if audited else rows), node.name)
            return
        self.outcome.warnings += audit_rows(node.settings.tests, self._checked(rows))
        self._replace("view", node.name, sql)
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
        self._store(self._checked(Rows.of(self.engine, relation, f'"{self.node.name}"')), self.node.name)

    def _regression(self) -> None:
        engine, settings, config = self.engine, self.node.settings, self.graph.config
        rows, spec = self.open(settings.source), spec_of(self.node)
        binding.needs_of(spec)(list(rows.types))
        if self.node.contract:
            rows = self._checked(rows.stabilized())
        with engine.snapshot():
            origin = Origin(self.graph.relation(settings.source), engine)
            results = self.outcome.results = fit_rows(rows, spec, origin)
        require_fitted(results)
        self.outcome.warnings += audit_regression(settings.tests, results)
        keep_runs = settings.keep_runs or config.settings.keep_runs
        publish(
            engine,
            self.graph.target(self.node.name),
            results,
            keep_runs=keep_runs,
            logged=runs.describe_run(results, config.templating.secrets.redact),
        )
        warned = (results.summary["n_warnings"] > 0).sum()
        self.outcome.message += f"{results.n_fitted:,} of {results.summary.height:,} groups fitted"
        self.outcome.message += f", {warned:,} with warnings" if warned else ""

    def _prediction(self) -> None:
        settings = self.node.settings
        results = Stored.of(self.engine, self.graph.target(settings.regression)).read()
        staged, statuses = predictions.stage(results, self.open(settings.source), settings.on_extrapolation)
        if not statuses:
            raise DataError(f'There are no rows in "{settings.source}", so there is nothing to score.')
        self.outcome.warnings += audit_rows(settings.tests, staged, statuses)
        predictions.publish_predictions(staged, self.graph.target(self.node.name))
        self.outcome.message = ", ".join(f"{count:,} {status}" for status, count in statuses.items())

    def _checked(self, rows: Rows) -> Rows:
        """The rows that satisfy the node's contract. The others fail it, or go to its rejects table."""
        if not self.node.contract:
            return rows
        if not self.node.quarantines:
            Audit(rows, self.node.contract).require_valid()
            return rows
        parted, name = quarantine(rows, self.node.contract), f"{self.node.name}_rejects"
        self._replace("table", name, self.engine.translate(parted.rejects))
        broken = "; ".join(map(str, parted.breaches))
        if parted.none_valid:
            raise DataError(f"Every row was quarantined in {name}: {broken}.")
        if broken:
            self.outcome.warnings.append(f"quarantined in {name}: {broken}")
        return parted.valid

    def _store(self, rows: Rows, name: str) -> None:
        self.outcome.warnings += audit_rows(self.node.settings.tests, rows)
        self._replace("table", name, self.engine.translate(rows.select))
        count = self.engine.value(f"SELECT count(*) AS n FROM {self.graph.target(name).sql}")
        self.outcome.message = f"{count:,} rows"

    def _replace(self, kind: Literal["table", "view"], name: str, native: str) -> None:
        target = self.graph.target(name)
        with self.engine.publisher.transaction(target):
            replace_relation(
                self.engine,
                kind,
                target,
                native,
                f"Built from {self.node.place}.",
                f"project node {self.node.name.lower()}",
            )


def spec_of(node: Node) -> Spec:
    return Spec.model_validate(node.settings.model_dump(include=set(Spec.model_fields)))
