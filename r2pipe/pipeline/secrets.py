"""env_var(): every value that it reads is a secret, and is hidden wherever the build writes text."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

from r2pipe.errors import R2PipeError, UsageError
from r2pipe.store.runs import HIDDEN

# A value shorter than this, such as 2 or "eu", is no secret, and hiding it would garble every message.
SHORTEST = 4
# A short word is hidden only whole: "prod" is not in "product". A long token is hidden even if cut short.
WORD, TOKEN = 8, 32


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
        parts = [value, *value.splitlines(), *re.findall(r"://[^:]*:(.*)@", value)]
        escapes = (
            str,
            quote,
            quote_plus,
            lambda text: text.replace("'", "''"),
            lambda text: repr(text)[1:-1],
        )
        self._values.update(escape(part) for part in parts for escape in escapes if len(part) >= SHORTEST)
        return value

    def redact(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            pattern = (
                rf"\b{re.escape(value)}\b" if len(value) < WORD and value.isalnum() else re.escape(value)
            )
            if len(value) > TOKEN:
                pattern += rf"|{re.escape(value[: TOKEN // 2])}[^\s'\"]*"
            text = re.sub(pattern, HIDDEN, text, flags=re.IGNORECASE)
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
