"""Commands that read rows and need no stored model."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.file_options import with_file_options
from r2pipe.cli.fit_options import with_fit_options
from r2pipe.cli.options import Format, option
from r2pipe.cli.terminal import progress_bar, tell
from r2pipe.errors import DataError, UsageError

if TYPE_CHECKING:
    from r2pipe.model import Model

# What a table shows of the summary, where any group has a value. CSV and JSON have every column.
_HEADLINE = (
    "fit_status", "n_obs", "n_dropped", "intercept", "slope", "r2", "within_r2", "loo_r2", "holdout_r2",
    "holdout_vs_naive", "n_warnings", "fit_reason",
)  # fmt: skip


class Shown(StrEnum):
    summary = "summary"
    coefficients = "coefficients"
    ranges = "ranges"
    findings = "findings"
    effects = "effects"
    pools = "pools"
    windows = "windows"


@with_file_options
@with_fit_options
def fit(
    source: options.Source,
    spec: dict[str, Any],
    schema: Annotated[str | None, option("A pandera schema for the rows.", metavar="MODULE:NAME")] = None,
    database: options.Database = None,
    name: Annotated[str | None, option("Store the results in the database under this name.")] = None,
    show: Annotated[Shown, option("The table to print. Default: summary.")] = Shown.summary,
    format: options.Output = Format.table,
    threads: Annotated[int | None, option("DuckDB's threads.")] = None,
    memory_limit: Annotated[str | None, option("DuckDB's memory, as in 4GB. Beyond it, work spills.")] = None,
    lock_timeout: options.LockTimeout = 60,
    **reading: Any,
) -> None:
    """Fit a regression for every group, and store it if given a name."""
    from r2pipe.cli import output
    from r2pipe.store.ownership import parse_name

    connection = options.connection_for(source, database)
    if name:
        parse_name(name)
        database, name = options.stored(database, name)
    elif database and connection is None:
        raise UsageError("Give --name too, to store the results in the database.")
    with progress_bar():
        model = r2pipe.fit(
            source,
            **spec,
            schema=schema and _load_schema(schema),
            connection=connection,
            threads=threads,
            memory_limit=memory_limit,
            lock_timeout=lock_timeout,
            **reading,
        )
        if name:
            model.write(database, name, lock_timeout=lock_timeout)

    output.show(model.tables[show], format, _columns_to_read(model, show))
    if not model.n_fitted:
        raise DataError("No group could be fitted. fit_reason says why.")
    tell(_outcome(model) + (f" Stored as {name}." if name else ""))


def _columns_to_read(model: "Model", show: Shown) -> list[str]:
    from r2pipe.schemas.results import Summary

    table, keys = model.tables[show], model.design.key_names
    wanted = table.drop("run_id").columns
    if show == Shown.summary:
        wanted = [*keys, *(Summary.names(keys)[column] for column in _HEADLINE)]
    return [column for column in wanted if column in keys or table[column].count() or table.is_empty()]


def _load_schema(reference: str) -> Any:
    from r2pipe.pipeline.user_code import load_schema

    return load_schema(reference, Path.cwd())


def _outcome(model: "Model") -> str:
    warnings = model.findings.filter(severity="warning")["code"].value_counts()
    counts = ", ".join(
        f"{code} {n:,}" for code, n in warnings.sort("count", "code", descending=[True, False]).rows()
    )
    found = (
        f"Warnings: {counts}; see --show findings."
        if counts
        else "No warnings."
        if model.spec.diagnostics
        else ""
    )
    return f"Fitted {model.n_fitted:,} of {model.summary.height:,} groups. {found}".strip()


@with_file_options
def evaluate(
    source: options.Source,
    actual: Annotated[str, option("The actual values: a column or an expression.")],
    predicted: Annotated[str, option("The predictions.")],
    by: options.By = None,
    weight: Annotated[str | None, option("Analytic weights.")] = None,
    database: options.Database = None,
    format: options.Output = Format.table,
    **reading: Any,
) -> None:
    """R² and errors of anyone's predictions, for every group."""
    from r2pipe.cli import output

    connection = options.connection_for(source, database)
    with progress_bar():
        scores = r2pipe.evaluate(
            source, actual, predicted, by, weight=weight, connection=connection, **reading
        )
    output.show(scores, format)
