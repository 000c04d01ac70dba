"""Temporary folders. They hold copies of users' rows, so none may outlive its process for good.

A folder goes when its block ends, and on SIGTERM. A killed process cannot remove its own, so each folder has
a lock file beside it, and the next process to use that place removes the folders whose lock is free.
"""

import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

_TOKEN_BYTES = 12
_LOCK_FILES = f".r2pipe-{'[0-9a-f]' * 2 * _TOKEN_BYTES}.lock"

_removals: list[Callable[[], None]] = []


class Folder:
    """A private folder that exists for as long as any thread is inside `used()`."""

    def __init__(self, parent: Path | None = None) -> None:
        name = f".r2pipe-{secrets.token_hex(_TOKEN_BYTES)}"
        self.path = Path(parent or tempfile.gettempdir(), name).absolute()
        self._alive = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self._counting, self._users = threading.RLock(), 0

    @contextmanager
    def used(self) -> Iterator[Path]:
        with ExitStack() as stack:
            stack.enter_context(on_termination(partial(_remove, self.path)))
            with self._counting:
                self._users += 1
                stack.callback(self._leave)
                if self._users == 1:
                    _remove_abandoned(self.path.parent)
                    self._alive.acquire()
                    self.path.mkdir(mode=0o700)
            yield self.path

    def _leave(self) -> None:
        with self._counting:
            self._users -= 1
            if not self._users:
                _remove(self.path)
                self._alive.release()


def folder(parent: Path | None = None) -> AbstractContextManager[Path]:
    """A new folder, by default in the system's temporary folder."""
    return Folder(parent).used()


@contextmanager
def on_termination(remove: Callable[[], None]) -> Iterator[None]:
    """Inside, SIGTERM calls `remove` before it ends the process. A program's own handler is left alone."""
    handles = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    _removals.append(remove)
    if handles:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        with suppress(ValueError):  # A forked child has forgotten it.
            _removals.remove(remove)
        if threading.current_thread() is threading.main_thread() and not _removals:
            _stop_handling()


def _terminate(*_: object) -> None:
    try:
        for remove in _removals.copy():
            remove()
    finally:
        _stop_handling()
        os.kill(os.getpid(), signal.SIGTERM)


def _stop_handling() -> None:
    if signal.getsignal(signal.SIGTERM) is _terminate:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(_LOCK_FILES):
        # The lock may be held, or belong to another user.
        with suppress(OSError), FileLock(lock, blocking=False):
            _remove(lock.with_suffix(""))


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():  # Otherwise the lock file stays, for the next process to try again.
        with suppress(OSError):
            path.with_suffix(".lock").unlink()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_removals.clear)  # The folders are the parent's.
