"""Commands on the run log."""

from typing import TYPE_CHECKING, Annotated

import typer

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.options import Format, Target, option, stored
from r2pipe.cli.terminal import tell

if TYPE_CHECKING:
    pass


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
