"""The run log, r2pipe_runs, and reading a run's results back."""

import json
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import polars as pl

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.errors import StoreError, UsageError, suggest
from r2pipe.origin import Origin
from r2pipe.reading import Reading
from r2pipe.results import Results, now
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.schemas.runs import Runs
from r2pipe.spec import Spec
from r2pipe.store.ownership import SHARED, claim, ensure_schema, marked, regression
from r2pipe.templates import quote_text
from r2pipe.terms.design import Design

FORMAT_VERSION = 1
RUNS = "r2pipe_runs"
# An archive's own column, which keeps the order of a run's rows.
POSITION = "r2pipe_position"

Redact = Callable[[str], str]


def public(name: Name, suffix: str) -> Name:
    return name.sibling(f"{name.base}_{suffix}")


def archive(name: Name, suffix: str, layout: str) -> Name:
    """Where runs are kept. Runs whose tables have the same columns and types share a layout."""
    return name.sibling(f"r2pipe_{suffix}_{layout}")


def read_log(engine: Engine, schema: str | None, objects: Mapping[str, Existing]) -> pl.DataFrame:
    """Every run in a schema, oldest first."""
    log = Name(RUNS, schema)
    claim(objects, [log], SHARED)
    if RUNS not in objects:
        return pl.DataFrame(schema=Runs.dtypes())
    runs = engine.query(f"SELECT * FROM {log.sql}")
    if (newest := runs.select(pl.col("format_version").max()).item() or 0) > FORMAT_VERSION:
        raise StoreError(
            f"This database holds results in format {newest}, from a newer r2pipe. This release knows "
            f"format {FORMAT_VERSION}. Upgrade r2pipe-regression; nothing was changed."
        )
    return runs.sort("finished_at", maintain_order=True)


def log_run(engine: Engine, name: Name, objects: Mapping[str, Existing], **values: Any) -> None:
    fixed = {
        "name": name.base,
        "finished_at": now(),
        "format_version": FORMAT_VERSION,
        "package_version": version("r2pipe-regression"),
    }
    row = Runs.conform(pl.DataFrame([dict.fromkeys(Runs.dtypes()) | fixed | values], schema=Runs.dtypes()))
    log, select = name.sibling(RUNS), f"SELECT * FROM {engine.upload(row)}"
    if RUNS not in objects:
        with engine.transaction(log):  # Another regression's first run may be creating it too.
            if RUNS not in engine.objects(name.schema):
                engine.create_log(log, select, marked(Runs.__doc__ or "", SHARED), Runs.comments())
    engine.append(log, select)


def describe_spec(spec: Spec, redact: Redact) -> str:
    conditions = {
        key: redact(text) for key in ("where", "holdout") if isinstance(text := getattr(spec, key), str)
    }
    return spec.model_copy(update=conditions).model_dump_json()


def describe_run(results: Results, redact: Redact) -> dict[str, Any]:
    """What the log says of a fit. `redact` hides secrets in its conditions and its source."""
    summary = results.summary
    source = results.origin.described() if results.origin else None
    return {
        "run_id": results.run_id,
        "started_at": results.started_at,
        "n_rows": (summary["n_obs"] + summary["n_dropped"]).sum(),
        "n_dropped": summary["n_dropped"].sum(),
        "n_groups": summary.height,
        "n_fitted": results.n_fitted,
        "source": json.dumps(source | {"text": redact(source["text"])}) if source else None,
        "spec": describe_spec(results.design.spec, redact),
        "design": results.design.model_dump_json(exclude={"spec"}),
    }


def log_failure(engine: Engine, name: Name, error: str, **values: Any) -> None:
    with engine.transaction(name):
        objects = engine.objects(name.schema)
        if read_log(engine, name.schema, objects).filter(name=name.base, run_id=values["run_id"]).height:
            return  # What failed came after its commit.
        ensure_schema(engine, name, objects)
        log_run(engine, name, objects, **values, status="failed", error=error)


def current_run(engine: Engine, name: Name, objects: Mapping[str, Existing]) -> str | None:
    """The published run is whichever the summary table shows; there is no pointer to disagree with it."""
    summary = public(name, "summary")
    if summary.base not in objects:
        return None
    claim(objects, [summary], regression(name))
    return next(iter(engine.query(f"SELECT run_id FROM {summary.sql} LIMIT 1")["run_id"]), None)


def kept_runs(engine: Engine, name: Name, log: pl.DataFrame, objects: Mapping[str, Existing]) -> list[str]:
    """The good runs whose results are still stored, oldest first."""
    good = log.filter(name=name.base, status="success")
    tables = [archive(name, "summary", layout) for layout in good["layout"].unique()]
    stored = {
        run_id
        for table in tables
        if table.base in objects
        for run_id in engine.query(f"SELECT DISTINCT run_id FROM {table.sql}")["run_id"]
    }
    return [run_id for run_id in good["run_id"] if run_id in stored]


def list_runs(engine: Engine, schema: str | None, base: str | None) -> pl.DataFrame:
    """The log, with whether each run is the published one and whether its results are still stored."""
    with engine.snapshot():
        objects = engine.objects(schema)
        log = read_log(engine, schema, objects)
        if base:
            log = _runs_of(log, Name(base, schema))
        names = [Name(each, schema) for each in log.filter(status="success")["name"].unique()]
        current = [f"{name.base} {current_run(engine, name, objects)}" for name in names]
        kept = [f"{name.base} {run}" for name in names for run in kept_runs(engine, name, log, objects)]
    run = pl.format("{} {}", "name", "run_id")
    return log.drop("design", "layout").with_columns(current=run.is_in(current), kept=run.is_in(kept))


def _runs_of(log: pl.DataFrame, name: Name) -> pl.DataFrame:
    if (runs := log.filter(name=name.base)).is_empty():
        raise UsageError(f'No regression "{name}" in this database. {suggest(name.base, log["name"])}')
    return runs


def read_run(engine: Engine, name: Name, run_id: str | None, connection: Any = None) -> Results:
    """A run's results, by default the published ones. `connection` is where a report may find its table."""
    with engine.snapshot():
        objects = engine.objects(name.schema)
        runs = _runs_of(read_log(engine, name.schema, objects), name)
        run_id = run_id or current_run(engine, name, objects)
        if run_id is None:
            raise StoreError(f'"{name}" has no published run. Its last error: {runs["error"][-1]}')
        if run_id not in runs["run_id"]:
            raise UsageError(f'"{name}" has no run "{run_id}". {suggest(run_id, runs["run_id"].reverse())}')
        run = runs.filter(run_id=run_id).row(-1, named=True)
        if run["status"] == "failed":
            raise StoreError(f'Run {run_id} of "{name}" failed, so it has no results: {run["error"]}')
        tables = [
            engine.query(
                f"SELECT * FROM {archive(name, suffix, run['layout']).sql} WHERE run_id = "
                f"{quote_text(run_id)}"
            )
            .sort(POSITION)
            .drop(POSITION)
            for suffix in RESULT_TABLES
        ]
    if tables[0].is_empty():
        raise StoreError(f'The results of run {run_id} of "{name}" were deleted by keep_runs.')
    design = Design.model_validate(json.loads(run["design"]) | {"spec": json.loads(run["spec"])})
    origin = None
    if source := json.loads(run["source"] or "null"):
        origin = Origin(source["text"], None if source["file"] else connection, Reading(**source["reading"]))
    return Results(design, run_id, run["started_at"], origin, *tables)


def previous_run(engine: Engine, name: Name, run_id: str | None = None) -> str:
    """The last stored run before this one, by default before the published one."""
    with engine.snapshot():
        objects = engine.objects(name.schema)
        kept = kept_runs(engine, name, _runs_of(read_log(engine, name.schema, objects), name), objects)
        run_id = run_id or current_run(engine, name, objects)
    if run_id not in kept[1:]:
        raise StoreError(f'"{name}" has no stored run before {run_id or "this one"}.')
    return kept[kept.index(run_id) - 1]
