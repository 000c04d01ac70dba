"""The options for reading a file, which every command that takes rows has."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from r2pipe.cli.options import option, pairs


def _reading(
    *,
    sheet: Annotated[str | None, option("The sheet of a workbook.")] = None,
    encoding: Annotated[str, option("The file's encoding. Default: utf-8.")] = "utf-8",
    decimal: Annotated[
        str | None, option("The decimal mark, if the file leaves it open.", metavar=".|,")
    ] = None,
    date_order: Annotated[
        str | None, option("Day or month first, if the file leaves it open.", metavar="dmy|mdy")
    ] = None,
    types: Annotated[
        list[str] | None,
        option(
            "Read a column as text, integer, number, boolean, date, or a format such as %Y%m%d.",
            "--type",
            metavar="COLUMN=TYPE",
        ),
    ] = None,
    missing: Annotated[
        list[str] | None, option("The file's marker of a missing value. Repeat it for more.")
    ] = None,
    lines: Annotated[
        str | None, option("The lines that hold the table, with its header.", metavar="FIRST-LAST")
    ] = None,
    keep_totals: Annotated[
        bool, option("Read rows that sum those above them as data.", "--keep-totals")
    ] = False,
) -> dict[str, Any]:
    return {
        "sheet": sheet,
        "encoding": encoding,
        "decimal": decimal,
        "date_order": date_order,
        "types": pairs("--type", types),
        "missing": missing,
        "lines": lines,
        "keep_totals": keep_totals,
    }


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options in place of its last parameter, `**reading`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_reading).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, **reading)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
