"""Commands that describe stored regressions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.options import Format, option, stored
from r2pipe.cli.terminal import printable, progress_bar, tell
from r2pipe.errors import UsageError

if TYPE_CHECKING:
    pass


Group = Annotated[
    list[str] | None, option("A group's key. Give one for each group column.", metavar="COLUMN=KEY")
]


def _groups(keys: list[str] | None, by: Sequence[str]) -> list[dict[str, str]]:
    """A new group begins when a column is named again. The only group column need not be named."""
    groups: list[dict[str, str]] = []
    for given in keys or ():
        if "=" not in given and len(by) != 1:
            raise UsageError(f'--group takes COLUMN=KEY, not "{given}".')
        column, key = given.split("=", 1) if "=" in given else (by[0], given)
        if not groups or column in groups[-1]:
            groups.append({})
        groups[-1][column] = key
    return groups


def explain(
    name: options.Name, group: Group = None, database: options.Database = None, run_id: options.RunId = None
) -> None:
    """Say what a fit supports, what it does not, and what was found."""
    model = r2pipe.load(*stored(database, name), run_id)
    groups = _groups(group, model.spec.by)
    print(printable("\n\n".join(map(model.explain, groups)) or model.explain(), keep="\n"))


def report(
    name: options.Name,
    output: Annotated[Path, option("The HTML file to write.")],
    group: Group = None,
    database: options.Database = None,
    run_id: options.RunId = None,
) -> None:
    """Write a page with an overview, and a table in which every group opens."""
    with progress_bar():
        model = r2pipe.load(*stored(database, name), run_id)
        model.report(output, _groups(group, model.spec.by))
    tell(f"Wrote {output}.")


def compare(
    names: Annotated[list[str], typer.Argument(help="Two or more stored regressions of one outcome.")],
    database: options.Database = None,
    format: options.Output = Format.table,
) -> None:
    """Rank models in every group by their out-of-sample error."""
    from r2pipe.cli.output import show

    show(r2pipe.compare({name: r2pipe.load(*stored(database, name)) for name in names}), format)
