"""The command that runs dbt."""

from importlib.util import find_spec

import typer

from r2pipe.errors import UsageError

# Every argument is dbt's, --help too.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def dbt(context: typer.Context) -> None:
    """Run dbt with these arguments, and fit its regressions. dbt-postgres needs this."""
    if find_spec("dbt") is None:
        raise UsageError("dbt is not installed beside r2pipe. Run: pip install dbt-core dbt-postgres")
    from r2pipe.dbt.runner import run_dbt

    raise typer.Exit(run_dbt(context.args))
