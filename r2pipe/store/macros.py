"""DuckDB's stored macros, NAME_predict and r2_score."""

from collections.abc import Mapping

from r2pipe.engines.base import Existing, Name
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.guard.scoring import Guard, scoring_query
from r2pipe.results import Results
from r2pipe.store.ownership import SHARED, marked, regression
from r2pipe.store.runs import public
from r2pipe.terms.binding import DOUBLE_PRECISION

R2_SCORE = "r2_score"
# An error about a missing view is all that a macro can say from another catalog, so the name says it.
_GUIDE = "needs USE of its database"


def put_macros(engine: DuckDBEngine, name: Name, results: Results, objects: Mapping[str, Existing]) -> None:
    owner = regression(name)
    for base, existing in objects.items():
        if _GUIDE.lower() in base and existing.owner == owner:
            engine.drop("view", name.sibling(base))
    # A macro's names resolve in the caller's catalog, which may have tables of the same names from another
    # fit. It cannot have this view, unless it holds this very run.
    model = name.sibling(f"r2pipe_{name.base}_predict {_GUIDE} ({results.run_id})")
    engine.put(
        "view", model, f"SELECT * FROM {public(name, 'model').sql}", marked("Read by the macro.", owner)
    )

    rows, mode = "query_table(r2pipe_rows)", "on_extrapolation"
    engine.put_macro(
        public(name, "predict"),
        f"r2pipe_rows, {mode} := 'null'",
        scoring_query(results.design, Guard.of(results), rows, model.sql, mode, engine.dialect),
        marked("Scores the rows of the named table, and refuses to extrapolate.", owner),
        table=True,
    )
    engine.put_macro(
        name.sibling(R2_SCORE),
        "actual, predicted",
        engine.render("score/r2_score", precision=DOUBLE_PRECISION),
        marked("An aggregate: 1 - SS_res / SS_tot on complete pairs.", SHARED),
        table=False,
    )
