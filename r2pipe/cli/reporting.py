"""Commands that describe stored regressions."""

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
