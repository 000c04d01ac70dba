"""Publishes a run: its archive rows, its log entries, the public tables and the macros, all or nothing."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from r2pipe import progress
from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.engines.publishing.base import RelationKind
from r2pipe.errors import DataError
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.store import runs
from r2pipe.store.archives import READABLE, Archives, comments, layout_of, no_rows, uploaded
from r2pipe.store.histories import history_query
from r2pipe.store.macros import put_macros
from r2pipe.store.ownership import claim, marked, regression
from r2pipe.store.runs import FORMAT_VERSION, public
from r2pipe.store.stored import Stored
from r2pipe.store.wide import wide_query

# Every regression needs these tables. It can do without any other that is empty, if the name is taken.
_CORE = ("summary", "coefficients", "ranges", "findings", "model")
REQUIRED_SUFFIXES = [*_CORE, *(f"{suffix}_history" for suffix in _CORE if suffix in READABLE), "predict"]
PUBLIC_SUFFIXES = [
    *RESULT_TABLES,
    *(f"{suffix}_history" for suffix in READABLE),
    "wide",
    "predict",
    "residuals",
]


def require_fitted(results: Results) -> None:
    if not results.n_fitted:
        status, reason = results.summary.select("fit_status", "fit_reason").row(0)
        raise DataError(
            f"No group could be fitted ({results.summary.height:,} in all; the first is {status}: {reason}). "
            "Nothing was published."
        )


def publish(
    engine: Engine,
    name: Name,
    results: Results,
    *,
    action: Literal["publish", "rollback"] = "publish",
    keep_runs: int | None = None,
    logged: Mapping[str, Any] = {},
    reserved: Collection[str] = (),
) -> None:
    """Make this run the published one. A run that is stored already is not stored twice.

    `logged` overrides what the run log says of it, and `reserved` names count as taken.
    """
    require_fitted(results)
    progress.announce(f"Writing {name}")
    with engine.publisher.transaction(name):
        runs.prepare_logs(engine, name.schema)
        stored, run_id = Stored.of(engine, name), results.run_id
        objects = {**dict.fromkeys(reserved, Existing("table", "")), **stored.objects}
        suffixes = _claim(objects, name, results)

        surplus = _surplus(stored, run_id, keep_runs) if keep_runs else []
        earlier = {run["run_id"]: run for run in stored.successes.iter_rows(named=True)}
        run = earlier.get(run_id) or {
            **runs.describe_run(results),
            **logged,
            "status": "success",
            "layout": layout_of(name, results),
            "format_version": FORMAT_VERSION,
        }
        archives = (
            stored.archives if run_id in stored.kept else stored.archives.append(results, run["layout"])
        )
        if run_id not in earlier:
            runs.log_run(engine, name, **run)
        if run_id != stored.current:
            number = stored.publications.height + 1
            runs.log_publication(
                engine, name, number=number, action=action, run_id=run_id, replaced_run_id=stored.current
            )

        histories = [suffix for suffix in READABLE if f"{suffix}_history" in suffixes]
        complete = all(public(name, f"{suffix}_history").base in objects for suffix in histories)
        if complete and len(archives.objects) == len(stored.objects):
            # Replacing a view waits for its readers, so these stay. But without transactions, a killed write
            # may have made an archive that no view reads yet.
            unsure = not engine.dialect.has_transactions
            histories = [suffix for suffix in histories if unsure and results.tables[suffix].height]
        _put_histories(archives, histories, results, [*earlier.values(), run])
        if "wide" in suffixes and earlier.get(stored.current, run)["layout"] != run["layout"]:
            # For the moment the view reads no table, so that it is not in the way as their columns change.
            _put_wide(engine, name, results, lambda each: f"({no_rows(engine, results, each)}) AS {each}")
        _put_current(archives, suffixes, results, run)
        if "wide" in suffixes:
            _put_wide(engine, name, results, lambda each: engine.publisher.relation(public(name, each)))
        put_macros(engine, name, results, objects)
        for each in surplus:
            archives.delete(each, earlier[each]["layout"])


def _surplus(stored: Stored, run_id: str, keep_runs: int) -> list[str]:
    """The runs to delete. Those that were rolled back go first, so that there is a good one to go back to."""
    others = sorted(
        (each for each in stored.kept if each != run_id), key=stored.lineage.standing.__contains__
    )
    # Without transactions, readers are on the last run until this write has ended.
    in_use = None if stored.engine.dialect.has_transactions else stored.current
    return [each for each in others[: max(len(others) + 1 - keep_runs, 0)] if each != in_use]


def _claim(objects: Mapping[str, Existing], name: Name, results: Results) -> list[str]:
    """The suffixes to publish. Raises if one that this run needs belongs to someone else."""
    owner = regression(name)
    used = [suffix for suffix, table in results.tables.items() if table.height]
    needed = [suffix for suffix in [*REQUIRED_SUFFIXES, *used] if suffix != "predict"]  # That is no table.
    claim(objects, (public(name, suffix) for suffix in needed), owner)
    existing = {suffix: objects.get(public(name, suffix).base) for suffix in PUBLIC_SUFFIXES}
    return [suffix for suffix, found in existing.items() if not found or found.owner == owner]


def _put_histories(
    archives: Archives, suffixes: list[str], results: Results, runs: list[dict[str, Any]]
) -> None:
    engine, name = archives.engine, archives.name
    for suffix in suffixes:
        select, columns = history_query(archives, suffix, runs, results)
        comment = marked(f"Every stored run of {name.base}_{suffix}.", regression(name))
        view = public(name, f"{suffix}_history")
        engine.publisher.put("view", view, engine.translate(select), comment, comments(suffix, columns))


def _put_current(archives: Archives, suffixes: list[str], results: Results, run: dict[str, Any]) -> None:
    engine, name = archives.engine, archives.name
    # The summary says which run is published, so without transactions it must change last.
    for suffix, frame in reversed(results.tables.items()):
        if suffix not in suffixes:
            continue
        kind: RelationKind = "table" if engine.dialect.has_transactions else "view"
        if frame.is_empty():
            select = no_rows(engine, results, suffix)
        elif run["format_version"] == FORMAT_VERSION:
            select = archives.select(suffix, results.run_id, run["layout"], frame.columns)
        else:  # The archive lacks the columns that the run gained as it was read.
            kind, select = "table", uploaded(engine, results, suffix)
        comment = marked(RESULT_TABLES[suffix].__doc__ or "", regression(name))
        engine.publisher.put(
            kind, public(name, suffix), engine.translate(select), comment, comments(suffix, frame.columns)
        )


def _put_wide(engine: Engine, name: Name, results: Results, relation: Callable[[str], str]) -> None:
    native, column_comments = wide_query(engine, results.design, relation)
    comment = marked("One row per group, with columns for each numeric term.", regression(name))
    engine.publisher.put("view", public(name, "wide"), native, comment, column_comments)
