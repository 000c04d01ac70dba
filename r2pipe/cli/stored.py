"""Commands on regressions that are stored in a database."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.options import Format, Target, option, stored
from r2pipe.cli.terminal import printable, progress_bar, tell
from r2pipe.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


def predict(
    name: options.Name,
    rows: options.Source,
    database: options.Database = None,
    on_extrapolation: Annotated[
        Literal["null", "flag", "error"],
        option("For a refused row: no prediction (the default), a flagged one, or failure."),
    ] = "null",
    output: Annotated[Path | None, option("Write to this .csv, .parquet or .json file.")] = None,
    into: Annotated[str | None, option("Score a table inside the database, into this table.")] = None,
    sql: Annotated[bool, option("Print the guarded query on the table ROWS instead.", "--sql")] = False,
    dialect: Annotated[
        str | None, option("Of --sql. Default: the database's.", metavar="duckdb|postgres|spark")
    ] = None,
    run_id: options.RunId = None,
    format: options.Output = Format.table,
    sheet: options.Sheet = None,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    types: options.Types = None,
) -> None:
    """Score new rows, refusing those outside the data that was fitted."""
    from r2pipe.cli.output import save, stream
    from r2pipe.engines import dialect_of

    database, name = stored(database, name)
    model, mode = r2pipe.load(database, name, run_id), on_extrapolation
    if sql:
        print(model.predict_sql(rows, dialect or dialect_of(database), mode, name=None if run_id else name))
        return
    if output and output.resolve() == Path(rows[:4000]).resolve():
        raise UsageError("--output is the input file. Write to another, so that nothing is lost.")
    reading = options.reading(sheet, encoding, decimal, date_order, types)
    statuses: Counter[str] = Counter()

    def counted(batches: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
        for batch in batches:
            statuses.update(dict(batch["pred_status"].value_counts().iter_rows()))
            yield batch

    batches = model.predict_batches(rows, mode, connection=options.connection_for(rows, database), **reading)
    if into:
        with progress_bar():
            statuses.update(model.predict_into(database, rows, into, mode))
    elif output:
        with progress_bar():
            save(counted(batches), output)
    else:
        stream(
            (batch.drop("pred_run_id") if format == Format.table else batch for batch in counted(batches)),
            format,
        )
    tell(
        f"Scored {statuses.total():,} rows"
        + "".join(f", {n:,} {status}" for status, n in statuses.most_common())
        + "."
    )


Group = Annotated[
    list[str] | None, option("A group's key. Give one for each group column.", metavar="COLUMN=KEY")
]


def _groups(keys: list[str] | None) -> list[dict[str, str]]:
    """A new group begins when a column is named again."""
    groups: list[dict[str, str]] = []
    for column, equals, key in (each.partition("=") for each in keys or ()):
        if not equals:
            raise UsageError(f'--group takes COLUMN=KEY, not "{column}".')
        if not groups or column in groups[-1]:
            groups.append({})
        groups[-1][column] = key
    return groups


def explain(
    name: options.Name, group: Group = None, database: options.Database = None, run_id: options.RunId = None
) -> None:
    """Say what a fit supports, what it does not, and what was found."""
    model = r2pipe.load(*stored(database, name), run_id)
    print(printable("\n\n".join(map(model.explain, _groups(group))) or model.explain(), keep="\n"))


def report(
    name: options.Name,
    output: Annotated[Path, option("The HTML file to write.")],
    group: Group = None,
    database: options.Database = None,
    run_id: options.RunId = None,
) -> None:
    """Write a page with an overview, a table of groups, and plots of the worst and the named ones."""
    with progress_bar():
        r2pipe.load(*stored(database, name), run_id).report(output, _groups(group))
    tell(f"Wrote {output}.")


def compare(
    names: Annotated[list[str], typer.Argument(help="Two or more stored regressions of one outcome.")],
    database: options.Database = None,
    format: options.Output = Format.table,
) -> None:
    """Rank models in every group by their out-of-sample error."""
    from r2pipe.cli.output import show

    show(r2pipe.compare({name: r2pipe.load(*stored(database, name)) for name in names}), format)


def runs(
    name: Annotated[str | None, typer.Argument(help="Only this regression's.")] = None,
    database: options.Database = None,
    format: options.Output = Format.table,
) -> None:
    """List the runs, failed ones too, newest first."""
    from r2pipe.cli.output import show

    columns = [
        "name",
        "run_id",
        "finished_at",
        "status",
        "current",
        "kept",
        "n_rows",
        "n_groups",
        "n_fitted",
        "error",
    ]
    target = Target.of(database)
    show(r2pipe.runs(target.database, name, schema=target.schema).reverse(), format, columns)


def diff(
    name: options.Name,
    before: Annotated[str | None, option("A run. Default: the one before --after.")] = None,
    after: options.RunId = None,
    database: options.Database = None,
    format: options.Output = Format.table,
) -> None:
    """List the groups that came or went, and the coefficients that moved."""
    from r2pipe.cli.output import show

    changes = r2pipe.diff(*stored(database, name), before, after)
    show(changes, format)
    tell(f"Changes: {changes.height:,}.")


def rollback(
    name: options.Name,
    run_id: Annotated[str | None, option("A stored run. Default: the one before the published one.")] = None,
    database: options.Database = None,
    lock_timeout: options.LockTimeout = 60,
) -> None:
    """Publish an earlier run again."""
    model = r2pipe.rollback(*stored(database, name), run_id, lock_timeout=lock_timeout)
    tell(f"{name} now shows run {model.run_id}.")
