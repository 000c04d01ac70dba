"""NAME_predict, NAME_residuals and r2_score: macros on DuckDB, and functions on PostgreSQL."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.engines.dialects import Dialect
from r2pipe.errors import UsageError
from r2pipe.guard.job import Job
from r2pipe.guard.query import Guard, scoring_query
from r2pipe.results import Results
from r2pipe.store.ownership import SHARED, claim, marked, regression
from r2pipe.store.runs import public
from r2pipe.templates import render
from r2pipe.terms.binding import DOUBLE_PRECISION

log = logging.getLogger("r2pipe")

R2_SCORE = "r2_score"
_PURPOSES = {
    "predict": "Scores the rows of the named table, and refuses to extrapolate.",
    "residuals": "Scores the rows of the named table, and measures their outcomes against the predictions.",
}
# An error about a missing view is all that a macro can say from another catalog, so the name says it.
_GUIDE = "needs USE of its database"


@dataclass(frozen=True)
class _Function:
    name: str
    comment: str
    job: Job
    dialect: Dialect

    def query(self, guard: Guard, **sql: Any) -> str:
        return self.dialect.translate(scoring_query(self.job, guard, self.dialect, **sql))


def put_macros(engine: Engine, name: Name, results: Results, objects: Mapping[str, Existing]) -> None:
    """Store the functions of the run just published, where the engine has functions."""
    publisher, dialect, owner = engine.publisher, engine.dialect, regression(name)
    if not dialect.function_template:
        return
    routines = publisher.routines(name.schema)
    claim(routines, [public(name, "predict")], owner)
    purposes = dict(_PURPOSES)
    if (theirs := routines.get(public(name, "residuals").base)) and theirs.owner != owner:
        log.warning('"%s" is not r2pipe\'s, so it is left as it is.', public(name, "residuals"))
        del purposes["residuals"]
    for base, existing in objects.items():
        if _GUIDE.lower() in base and existing.owner == owner:
            publisher.drop("view", name.sibling(base))

    tables = {suffix: public(name, suffix) for suffix in Job(results.design).tables}
    views = {
        suffix: name.sibling(f"r2pipe_{table.base} {_GUIDE} ({results.run_id})")
        for suffix, table in tables.items()
    }
    statements = partial(
        render,
        dialect.function_template,
        functions=[
            _Function(
                publisher.relation(public(name, suffix)),
                marked(purpose, owner),
                Job(results.design, residuals=suffix == "residuals"),
                dialect,
            )
            for suffix, purpose in purposes.items()
        ],
        guard=Guard.of(results),
        whole_guard=Guard.from_now_on(results),
        tables={suffix: publisher.in_routine(table) for suffix, table in tables.items()},
        views={suffix: publisher.in_routine(view) for suffix, view in views.items()},
        view_definitions={
            publisher.relation(views[each]): publisher.for_view(name.schema, publisher.relation(tables[each]))
            for each in views
        },
        view_comment=marked("Read by the macros.", owner),
        placeholder=Engine.temporary_name(),
    )
    try:
        native = statements(refusal=None)
    except UsageError as error:  # A model fitted elsewhere may have a term that this engine cannot compute.
        native = statements(refusal=str(error))
    publisher.put_routines(name.schema, native)
    if R2_SCORE not in routines:
        _put_r2_score(engine, name.sibling(R2_SCORE))


def _put_r2_score(engine: Engine, name: Name) -> None:
    """Every regression in a schema shares it, and a user's own function of that name is left alone."""
    publisher = engine.publisher
    with publisher.transaction(name):
        if name.base not in publisher.routines(name.schema):
            native = render(
                f"{engine.dialect.function_template}_r2_score",
                name=publisher.relation(name),
                step=publisher.relation(name.sibling("r2pipe_r2_step")),
                final=publisher.relation(name.sibling("r2pipe_r2_final")),
                comment=marked("An aggregate: 1 - SS_res / SS_tot on complete pairs.", SHARED),
                precision=DOUBLE_PRECISION,
            )
            publisher.put_routines(name.schema, native)
