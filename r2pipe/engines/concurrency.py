"""Threads, forks and Ctrl-C."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from r2pipe.errors import StoreError, UsageError

T = TypeVar("T")

_SIGNAL_POLL_SECONDS = 0.1

_first_user: list[int] = []
_holders: dict[Hashable, int] = {}
_released = threading.Condition()


def refuse_forked_process() -> None:
    """A fork copies the thread pools of Polars and DuckDB without their threads, and would wait for ever."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        raise UsageError(
            "This process was forked from one that had used r2pipe, and would hang. Start workers with "
            'spawn instead, as in multiprocessing.get_context("spawn").'
        )


@contextmanager
def turn(resource: Hashable, what: str, timeout: float) -> Iterator[None]:
    """Inside, no other thread has a turn at `resource`. Unlike a lock, any thread may end the block."""
    me = threading.get_ident()
    with _released:
        if not _released.wait_for(lambda: _holders.get(resource, me) == me, timeout):
            raise StoreError(
                f"Another thread is still using {what} after {timeout:g} s. Wait for it, or raise lock_timeout."
            )
        outermost = resource not in _holders
        _holders[resource] = me
    try:
        yield
    finally:
        if outermost:
            with _released:
                del _holders[resource]
                _released.notify_all()


def interruptibly(work: Callable[[], T], cancel: Callable[[], object]) -> T:
    """The result of a call into native code, which Ctrl-C stops through `cancel`.

    Python handles signals only in its main thread, and only between calls, so the work goes to another.
    """
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        threading.Thread(target=run, name="r2pipe-query", daemon=True).start()
        while not outcome.done():
            wait([outcome], _SIGNAL_POLL_SECONDS)
    finally:
        # Repeatedly, because a query that has not begun yet would ignore it.
        while not outcome.cancel() and not outcome.done():
            cancel()
            wait([outcome], _SIGNAL_POLL_SECONDS)
    return outcome.result()
