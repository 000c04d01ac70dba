"""Commands on the run log."""

from typing import Annotated

import typer

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.options import Format, Target, option, stored
from r2pipe.cli.projects import Vars
from r2pipe.cli.terminal import tell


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
        "rolled_back",
        "kept",
        "n_rows",
        "n_groups",
        "n_fitted",
        "error",
    ]
    target = Target.of(database)
    log = r2pipe.runs(target.database, name, schema=target.schema).reverse()
    show(log, format, columns + ["accepted"] * bool(log["accepted"].count()))


def diff(
    name: options.Name,
    before: Annotated[str | None, option("A run. Default: the one published before --after.")] = None,
    after: options.RunId = None,
    term: Annotated[str | None, option("Only this term, and the groups that came or went.")] = None,
    database: options.Database = None,
    format: options.Output = Format.table,
) -> None:
    """List the groups that came or went, and the coefficients that moved."""
    from r2pipe.cli.output import show

    changes = r2pipe.diff(*stored(database, name), before, after, term=term)
    show(changes, format)
    tell(f"Changes: {changes.height:,}.")


def rollback(
    name: options.Name,
    run_id: Annotated[str | None, option("A stored run. Default: the one published before.")] = None,
    database: options.Database = None,
    variables: Vars = None,
    lock_timeout: Annotated[
        float | None, option("Seconds to wait for another writer. Default: the project's, or 60.")
    ] = None,
) -> None:
    """Publish an earlier run again. In a project, what is built from it and the export go back with it."""
    from r2pipe.pipeline.config import parse_vars
    from r2pipe.pipeline.stored_runs import project_with

    values = parse_vars(variables)
    folder = None if database else project_with(name, values)
    place, full_name = (folder, name) if folder else stored(database, name)
    model = r2pipe.rollback(place, full_name, run_id, vars=values, lock_timeout=lock_timeout)
    tell(f"{name} now shows run {model.run_id}.")
