"""Standard error: messages and the progress bar."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from r2pipe import progress

# Quick work shows no bar, which would only flicker.
PROGRESS_DELAY_SECONDS = 0.7


def printable(text: str, keep: str = "") -> str:
    """Text with its control characters spelled out, so that a key cannot move the cursor or split a row."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda c: c[0] if c[0] in keep else repr(c[0])[1:-1], text)


def tell(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    started = time.monotonic()

    def bar() -> RenderableType:
        if (elapsed := time.monotonic() - started) < PROGRESS_DELAY_SECONDS:
            return ""
        percent = status.percent()
        row = Table.grid(padding=(0, 1))
        row.add_row(
            ProgressBar(completed=max(percent, 0), width=30, pulse=percent < 0),
            f"{elapsed:.0f} s",
            Text(printable(status.step), no_wrap=True),
        )
        return row

    with (
        progress.watch() as status,
        Live(
            console=Console(stderr=True),
            get_renderable=bar,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=8,
        ),
    ):
        yield
