"""env_var(): every value that it reads is a secret, and is hidden wherever the build writes text."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from r2pipe.errors import R2PipeError, UsageError

# A shorter value is hidden only as a whole word, or no message could be read.
SHORT = 4


class Secrets(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._values: set[str] = set()

    def env_var(self, name: str, default: str | None = None) -> str:
        if (value := os.environ.get(name)) is None:
            if default is None:
                raise UsageError(
                    f'The environment variable "{name}" is not set. Set it, or give env_var a default.'
                )
            return default
        # Errors quote a value in pieces, too: line by line, or just a URL's password.
        self._values.update(filter(None, [value, *value.splitlines(), *re.findall(r"://[^:]*:(.*)@", value)]))
        return value

    def redact(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            pattern = re.escape(value) if len(value) >= SHORT else rf"(?<![\w.]){re.escape(value)}(?!\.?\w)"
            text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
        return text

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage()), None
        return True

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Inside, r2pipe's logs and errors show no secret."""
        loggers = [logging.getLogger(name) for name in ("r2pipe", "r2pipe.sql")]
        for logger in loggers:
            logger.addFilter(self)
        try:
            yield
        except R2PipeError as error:
            error.args = (self.redact(str(error)),)
            if sql := getattr(error, "sql", None):
                error.sql = self.redact(sql)  # type: ignore[attr-defined]
            raise error from None
        finally:
            for logger in loggers:
                logger.removeFilter(self)
