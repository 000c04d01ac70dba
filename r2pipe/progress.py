"""Lets a front end show what a long query is doing. Nothing listens by default."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Status:
    """The current step. `percent` asks the engine how far it is, and is negative when that is unknown."""

    step: str = "Working"
    percent: Callable[[], float] = lambda: -1.0


_watched: ContextVar[Status | None] = ContextVar("watched", default=None)


@contextmanager
def watch() -> Iterator[Status]:
    token = _watched.set(status := Status())
    try:
        yield status
    finally:
        _watched.reset(token)


def watched() -> Status | None:
    return _watched.get()


def announce(step: str) -> None:
    if status := watched():
        status.step = step
