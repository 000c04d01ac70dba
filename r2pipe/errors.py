"""Every error that r2pipe raises on purpose."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any


class R2PipeError(Exception):
    """The base of them all. `exit_code` is what the command line exits with."""

    exit_code = 1


class UsageError(R2PipeError):
    """The call or the configuration is wrong."""

    exit_code = 2


class DataError(R2PipeError):
    """The rows cannot be used as they are."""


class ContractError(DataError):
    """Rows break a pandera schema."""


class ExtrapolationError(DataError):
    """A row was refused under `on_extrapolation="error"`."""


class BuildError(DataError):
    """Some nodes of a project failed. `results` has the outcome of every node."""

    def __init__(self, message: str, results: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.results = results


class StoreError(R2PipeError):
    """Results cannot be written or read back."""


class EngineError(R2PipeError):
    """The database rejected a statement, which is kept in `sql`."""

    def __init__(self, message: str, sql: str = "") -> None:
        super().__init__(message)
        self.sql = sql


def suggest(name: str, choices: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f'Did you mean "{folded[close[0]]}"?'
    if not folded:
        return "There are none."
    listed = ", ".join(f'"{choice[:40]}"' for choice in list(folded.values())[:most])
    return f"Choose from {listed}{', …' if len(folded) > most else '.'}"


def first_line(error: BaseException) -> str:
    """What a library's error says, without the query or stack that it appends."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f'This needs the {extra} extra. In the r2pipe folder, run: pip install ".[{extra}]"')
