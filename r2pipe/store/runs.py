"""A schema's two logs: r2pipe_runs has every run, and r2pipe_publications says which was published when."""

import json
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import polars as pl

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.errors import StoreError
from r2pipe.results import Results, now
from r2pipe.schemas.runs import Publications, Runs
from r2pipe.schemas.table import Table
from r2pipe.spec import Spec
from r2pipe.store.ownership import SHARED, claim, marked
from r2pipe.templates import quote_name

FORMAT_VERSION = 2
RUNS, PUBLICATIONS = "r2pipe_runs", "r2pipe_publications"
LOGS: dict[str, type[Table]] = {RUNS: Runs, PUBLICATIONS: Publications}

# What the log shows in place of a secret.
HIDDEN = "***"
Redact = Callable[[str], str]


def public(name: Name, suffix: str) -> Name:
    return name.sibling(f"{name.base}_{suffix}")


def read_log(engine: Engine, log: Name, objects: Mapping[str, Existing]) -> pl.DataFrame:
    """A log's rows, with NULL in the columns that it is too old to have."""
    claim(objects, [log], SHARED)
    empty = pl.DataFrame(schema=LOGS[log.base].dtypes())
    if log.base not in objects:
        return empty
    rows = engine.query(f"SELECT * FROM {engine.publisher.relation(log)}")
    return pl.concat([empty, rows], how="diagonal_relaxed")


def read_runs(engine: Engine, schema: str | None, objects: Mapping[str, Existing]) -> pl.DataFrame:
    """Every run in a schema, oldest first."""
    runs = read_log(engine, Name(RUNS, schema), objects)
    if (newest := runs.select(pl.col("format_version").max()).item() or 0) > FORMAT_VERSION:
        raise StoreError(
            f"This database holds results in format {newest}, from a newer r2pipe. This release knows "
            f"format {FORMAT_VERSION}. Upgrade r2pipe-regression; nothing was changed."
        )
    return runs.sort("finished_at", maintain_order=True)


def prepare_logs(engine: Engine, schema: str | None) -> None:
    """Create the logs, or add the columns that they lack.

    A writer calls this before it reads a log: on PostgreSQL, two that had read one could not both alter it.
    """
    publisher, logs = engine.publisher, [Name(base, schema) for base in LOGS]
    claim(objects := publisher.objects(schema), logs, SHARED)
    if LOGS.keys() <= objects.keys() and not any(_lacking(engine, log) for log in logs):
        return
    with publisher.transaction(*logs):
        objects = publisher.objects(schema)  # Another regression's writer may have been here first.
        read_runs(engine, schema, objects)
        for log, table in zip(logs, LOGS.values(), strict=True):
            columns = f"SELECT * FROM {engine.upload(pl.DataFrame(schema=table.dtypes()))}"
            if log.base not in objects:
                publisher.create_log(log, columns, marked(table.__doc__ or "", SHARED), table.comments())
            elif lacking := _lacking(engine, log):
                types = engine.describe(columns)
                publisher.add_columns(log, {column: types[column] for column in lacking}, lacking)


def _lacking(engine: Engine, log: Name) -> dict[str, str]:
    """The columns that a stored log lacks, with their comments."""
    stored = engine.describe(f"SELECT * FROM {engine.publisher.relation(log)}")
    return {column: text for column, text in LOGS[log.base].comments().items() if column not in stored}


def _append(engine: Engine, log: Name, values: Mapping[str, Any]) -> None:
    table = LOGS[log.base]
    row = table.conform(pl.DataFrame([dict.fromkeys(table.dtypes()) | dict(values)], schema=table.dtypes()))
    columns = ", ".join(map(quote_name, row.columns))
    engine.publisher.append(log, f"({columns}) SELECT {columns} FROM {engine.upload(row)}")


def log_run(engine: Engine, name: Name, **values: Any) -> None:
    fixed = {
        "name": name.base,
        "finished_at": now(),
        "format_version": FORMAT_VERSION,
        "package_version": version("r2pipe-regression"),
    }
    _append(engine, name.sibling(RUNS), fixed | values)


def log_publication(engine: Engine, name: Name, **values: Any) -> None:
    _append(engine, name.sibling(PUBLICATIONS), {"name": name.base, "published_at": now()} | values)


def log_failure(engine: Engine, name: Name, error: str, **values: Any) -> None:
    with engine.publisher.transaction(name):
        prepare_logs(engine, name.schema)
        runs = read_runs(engine, name.schema, engine.publisher.objects(name.schema))
        # The run is there already if what failed came after its commit.
        if runs.filter(name=name.base, run_id=values["run_id"]).is_empty():
            log_run(engine, name, **values, status="failed", error=error)


def describe_spec(spec: Spec, redact: Redact) -> str:
    conditions = {
        key: redact(text) for key in ("where", "holdout") if isinstance(text := getattr(spec, key), str)
    }
    return spec.model_copy(update=conditions).model_dump_json()


def describe_run(results: Results, redact: Redact = str) -> dict[str, Any]:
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
