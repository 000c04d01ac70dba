"""The `r2pipe` command. Commands import what they need when they run, so that --help is instant."""

import gc
import io
import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from r2pipe.cli import dbt, fitting, history, projects, reporting, scoring
from r2pipe.cli.terminal import Notices, tell
from r2pipe.errors import R2PipeError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    fitting.fit,
    scoring.predict,
    scoring.residuals,
    fitting.evaluate,
    reporting.explain,
    reporting.report,
    reporting.compare,
    history.runs,
    history.diff,
    history.rollback,
    projects.init,
    projects.build,
):
    app.command()(command)
app.command("compile")(projects.compile_project)
app.command(context_settings=dbt.PASS_THROUGH)(dbt.dbt)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("r2pipe-regression"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A regression and its R² for every group of a table, with predictions that refuse to extrapolate."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits 0 on success, 1 on a failure of data or tests, and 2 on a wrong call or configuration."""
    gc.set_threshold(100_000)  # The imports ahead make many objects and no garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A key that the locale lacks must not end the run.
    log, notices = logging.getLogger("r2pipe"), Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="r2pipe")
    except R2PipeError as error:
        tell(f"Error: {error}")
        sys.exit(error.exit_code)
    finally:
        log.removeHandler(notices)
