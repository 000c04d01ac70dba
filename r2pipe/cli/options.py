"""Options that several commands share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from r2pipe.errors import UsageError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Source = Annotated[
    str, typer.Argument(help="A file, a glob, - for standard input, or a table or SELECT in --database.")
]
Name = Annotated[str, typer.Argument(help="The name that the regression was stored under.")]
Database = Annotated[
    str | None, option("A DuckDB file, a postgresql:// URL, or spark. Default: the project's.")
]
RunId = Annotated[str | None, option("A stored run. Default: the published one.")]
By = Annotated[list[str] | None, option("A group column. Repeat it for more.")]
Output = Annotated[Format, option("How to print the rows. Default: table.", "--format")]
LockTimeout = Annotated[float, option("Seconds to wait for another writer. Default: 60.")]


def pairs(name: str, values: list[str] | None) -> dict[str, str]:
    """Options written as NAME=VALUE. The name may hold an equals sign, as an expression can."""
    if wrong := [value for value in values or () if "=" not in value]:
        raise UsageError(f'{name} takes NAME=VALUE, not "{wrong[0]}".')
    return {key: value for key, _, value in (each.rpartition("=") for each in values or ())}


@dataclass(frozen=True)
class Target:
    """Where results are stored."""

    database: Any
    schema: str | None = None

    @classmethod
    def of(cls, database: str | None, *, required: bool = True) -> "Target":
        """The database given, or else that of the project around the working folder, with its schema."""
        if database:
            return cls(database)
        from r2pipe.pipeline.config import enclosing_target

        if (target := cls(*enclosing_target())).database is None and required:
            raise UsageError("Give --database, or run this inside a project.")
        return target

    def name(self, name: str) -> str:
        return f"{self.schema}.{name}" if self.schema and "." not in name else name


def stored(database: str | None, name: str) -> tuple[Any, str]:
    """The database and the full name of a stored regression."""
    target = Target.of(database)
    return target.database, target.name(name)


def connection_for(source: str, database: str | None) -> Any:
    """The database to look for `source` in. A file needs none, so a project's is then not looked up."""
    from pathlib import Path

    from r2pipe.origin import is_query, names_a_file

    is_file = names_a_file(source) or (not is_query(source) and ("/" in source or Path(source).exists()))
    return None if is_file else Target.of(database, required=False).database
