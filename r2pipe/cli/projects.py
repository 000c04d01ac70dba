"""Commands on a project."""

from pathlib import Path
from typing import Annotated

import typer

from r2pipe.cli.options import option
from r2pipe.cli.terminal import progress_bar, tell

Folder = Annotated[Path, typer.Argument(help="The folder with r2pipe.yml, or one inside it.")]
Select = Annotated[
    list[str] | None,
    option(
        "Only this node and its chain; +name adds what it needs, name+ what needs it.",
        "--select",
        "-s",
    ),
]
Vars = Annotated[str | None, option("Values for var(), as a YAML mapping.", "--vars", metavar="YAML")]


def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Create a working project, with data."""
    from r2pipe.pipeline import init

    init(folder)
    tell(f"Created {folder}. Now run: r2pipe build {folder}")


def build(
    folder: Folder = Path(),
    select: Select = None,
    variables: Vars = None,
    accept: Annotated[
        list[str] | None, option("Publish this regression in spite of the tests against its published run.")
    ] = None,
) -> None:
    """Build the project: sources, models, regressions and predictions, each tested before it is published."""
    from r2pipe.pipeline import build
    from r2pipe.pipeline.config import parse_vars

    with progress_bar():
        build(folder, select, parse_vars(variables), accept=accept)


def compile_project(folder: Folder = Path(), select: Select = None, variables: Vars = None) -> None:
    """Print the SQL that a build would run, and write nothing to the database."""
    from r2pipe.pipeline import compile_project
    from r2pipe.pipeline.config import parse_vars

    print(compile_project(folder, select, parse_vars(variables)))
