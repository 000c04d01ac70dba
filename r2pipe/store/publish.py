"""Publishes a run: its archive rows, its log entry, the public tables and the macros, all or nothing."""

from collections.abc import Mapping
from hashlib import sha256

import polars as pl

from r2pipe import progress
from r2pipe.binding import DOUBLE_PRECISION
from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.scoring import Guard, scoring_query
from r2pipe.sources.frames import for_sql
from r2pipe.store import runs
from r2pipe.store.ownership import SHARED, claim, marked, owner_of
from r2pipe.store.runs import POSITION, Redact, archive, public
from r2pipe.templates import quote_name, quote_text

HISTORIES = [suffix for suffix in RESULT_TABLES if suffix != "model"]
PUBLIC_SUFFIXES = [*RESULT_TABLES, *(f"{suffix}_history" for suffix in HISTORIES), "predict"]
# An error about a missing view is all that a macro can say from another catalog, so the name says it.
_GUIDE = "needs USE of its database"


def require_fitted(results: Results) -> None:
    if not results.n_fitted:
        status, reason = results.summary.select("fit_status", "fit_reason").row(0)
        raise DataError(
            f"No group could be fitted ({results.summary.height:,} in all; the first is {status}: {reason}). "
            "Nothing was published."
        )


def publish(
    engine: Engine, name: Name, results: Results, *, keep_runs: int | None = None, redact: Redact = str
) -> None:
    """Make this run the published one. A run that is stored already is not stored twice."""
    require_fitted(results)
    progress.announce(f"Writing {name}")
    owner = f"regression {name.base}"
    with engine.transaction(name):
        objects = engine.objects(name.schema)
        log = runs.read_log(engine, name.schema, objects)
        claim(objects, (public(name, suffix) for suffix in PUBLIC_SUFFIXES), owner)
        if isinstance(engine, DuckDBEngine):
            claim(objects, [name.sibling("r2_score")], SHARED)
        if name.schema and not objects:
            engine.create_schema(name.schema)

        good = log.filter(name=name.base, status="success")
        kept = runs.kept_runs(engine, name, log, objects)
        layouts = dict(good.select("run_id", "layout").iter_rows())
        layout = layouts.get(results.run_id) or _layout(name, results)
        if results.run_id not in kept:
            _archive(engine, name, results, layout, objects)
            kept.append(results.run_id)
        if results.run_id not in layouts:
            runs.log_run(
                engine, name, objects, **runs.describe_run(results, redact), status="success", layout=layout
            )

        histories = (public(name, f"{suffix}_history").base for suffix in HISTORIES)
        if layout not in layouts.values() or not all(history in objects for history in histories):
            _put_histories(engine, name, list(dict.fromkeys([*layouts.values(), layout])))
        _put_current(engine, name, results, layout)
        if isinstance(engine, DuckDBEngine):
            _put_macros(engine, name, results, objects)
        for run_id in kept[:-keep_runs] if keep_runs else ():
            for suffix in RESULT_TABLES if run_id != results.run_id else ():
                engine.delete_run(archive(name, suffix, layouts[run_id]), run_id)


def _layout(name: Name, results: Results) -> str:
    columns = [for_sql(table.clear()).schema for table in results.tables.values()]
    types = [key.column.type for key in results.design.keys]
    return sha256(repr((name.base, columns, types)).encode()).hexdigest()[:12]


def _archive(
    engine: Engine, name: Name, results: Results, layout: str, objects: Mapping[str, Existing]
) -> None:
    # Arrow carries a UUID as text.
    uuids = {
        key.name for key in results.design.keys if key.column.type == "UUID" and engine.dialect != "spark"
    }
    for suffix, frame in results.tables.items():
        columns = [
            f"CAST({quote_name(column)} AS UUID) AS {quote_name(column)}"
            if column in uuids
            else quote_name(column)
            for column in [POSITION, *frame.columns]
        ]
        numbered = for_sql(frame).with_columns(pl.int_range(pl.len()).alias(POSITION))
        select = f"SELECT {', '.join(columns)} FROM {engine.upload(numbered)}"
        table = archive(name, suffix, layout)
        claim(objects, [table], owner := f"regression {name.base}")
        if table.base not in objects:
            engine.create_log(
                table,
                select,
                marked(f"The stored runs of {name.base}_{suffix}.", owner),
                _comments(suffix, frame.columns),
            )
        elif not engine.has_transactions:
            engine.delete_run(table, results.run_id)  # What a killed attempt may have left.
        engine.append(table, select)


def _comments(suffix: str, columns: list[str]) -> dict[str, str]:
    known = RESULT_TABLES[suffix].comments()
    return {column: known.get(column, "A group column.") for column in columns}


def _put_current(engine: Engine, name: Name, results: Results, layout: str) -> None:
    # The summary says which run is published, so without transactions it must change last.
    for suffix, frame in reversed(results.tables.items()):
        select = (
            f"SELECT {', '.join(map(quote_name, frame.columns))} FROM {archive(name, suffix, layout).sql} "
            f"WHERE run_id = {quote_text(results.run_id)}"
        )
        engine.put(
            "table" if engine.has_transactions else "view",
            public(name, suffix),
            engine.translate(select),
            marked(RESULT_TABLES[suffix].__doc__ or "", f"regression {name.base}"),
            _comments(suffix, frame.columns),
        )


def _put_histories(engine: Engine, name: Name, layouts: list[str]) -> None:
    for suffix in HISTORIES:
        tables = [archive(name, suffix, layout) for layout in layouts]
        parts = {table.sql: engine.describe(f"SELECT * FROM {table.sql}") for table in tables}
        known = RESULT_TABLES[suffix].comments()
        types: dict[str, set[str]] = {}
        for part in parts.values():
            for column, sql_type in part.items():
                types.setdefault(column, set()).add(sql_type)
        columns = [*(column for column in types if column not in (*known, POSITION)), *known]
        select = engine.render(
            "store/history",
            parts=parts,
            types={
                column: types[column].pop() if len(types[column]) == 1 else "VARCHAR" for column in columns
            },
            log=None if engine.has_transactions else name.sibling(runs.RUNS).sql,
        )
        comment = marked(f"Every stored run of {name.base}_{suffix}.", f"regression {name.base}")
        engine.put(
            "view",
            public(name, f"{suffix}_history"),
            engine.translate(select),
            comment,
            _comments(suffix, columns),
        )


def _put_macros(engine: DuckDBEngine, name: Name, results: Results, objects: Mapping[str, Existing]) -> None:
    owner = f"regression {name.base}"
    for base, existing in objects.items():
        if _GUIDE.lower() in base and owner_of(existing) == owner:
            engine.drop("view", name.sibling(base))
    # A macro's names resolve in the caller's catalog, which may have tables of the same names from another
    # fit. It cannot have this view, unless it holds this very run.
    model = name.sibling(f"r2pipe_{name.base}_predict {_GUIDE} ({results.run_id})")
    engine.put(
        "view", model, f"SELECT * FROM {public(name, 'model').sql}", marked("Read by the macro.", owner)
    )
    engine.put_macro(
        public(name, "predict"),
        "r2pipe_rows, on_extrapolation := 'null'",
        scoring_query(
            results.design,
            Guard.of(results),
            "query_table(r2pipe_rows)",
            model.sql,
            "on_extrapolation",
            engine.dialect,
        ),
        marked("Scores the rows of the named table, and refuses to extrapolate.", owner),
        table=True,
    )
    engine.put_macro(
        name.sibling("r2_score"),
        "actual, predicted",
        engine.render("score/r2_score", precision=DOUBLE_PRECISION),
        marked("An aggregate: 1 - SS_res / SS_tot on complete pairs.", SHARED),
        table=False,
    )
