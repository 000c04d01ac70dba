"""Publishes a run: its archive rows, its log entry, the public tables and the macros, all or nothing."""

from r2pipe import progress
from r2pipe.engines.base import Engine, Name
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.store import archives, runs
from r2pipe.store.archives import HISTORIES
from r2pipe.store.macros import R2_SCORE, put_macros
from r2pipe.store.ownership import SHARED, claim, ensure_schema, marked, regression
from r2pipe.store.runs import Redact, archive, public
from r2pipe.templates import quote_name, quote_text

PUBLIC_SUFFIXES = [*RESULT_TABLES, *(f"{suffix}_history" for suffix in HISTORIES), "predict"]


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
    with engine.transaction(name):
        objects = engine.objects(name.schema)
        log = runs.read_log(engine, name.schema, objects)
        claim(objects, (public(name, suffix) for suffix in PUBLIC_SUFFIXES), regression(name))
        if isinstance(engine, DuckDBEngine):
            claim(objects, [name.sibling(R2_SCORE)], SHARED)
        ensure_schema(engine, name, objects)

        good = log.filter(name=name.base, status="success")
        kept = runs.kept_runs(engine, name, log, objects)
        layouts = dict(good.select("run_id", "layout").iter_rows())
        layout = layouts.get(results.run_id) or archives.layout_of(name, results)
        if results.run_id not in kept:
            archives.append_run(engine, name, results, layout, objects)
            kept.append(results.run_id)
        if results.run_id not in layouts:
            runs.log_run(
                engine, name, objects, **runs.describe_run(results, redact), status="success", layout=layout
            )

        histories = (public(name, f"{suffix}_history").base for suffix in HISTORIES)
        if layout not in layouts.values() or not all(history in objects for history in histories):
            archives.put_histories(engine, name, list(dict.fromkeys([*layouts.values(), layout])))
        _put_current(engine, name, results, layout)
        if isinstance(engine, DuckDBEngine):
            put_macros(engine, name, results, objects)
        for run_id in kept[:-keep_runs] if keep_runs else ():
            if run_id != results.run_id:
                archives.delete_run(engine, name, run_id, layouts[run_id])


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
            marked(RESULT_TABLES[suffix].__doc__ or "", regression(name)),
            archives.comments(suffix, frame.columns),
        )
