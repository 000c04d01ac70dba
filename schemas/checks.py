"""Runs pandera so that no environment setting can turn it off."""

from collections.abc import Iterator
from contextlib import contextmanager

from pandera.config import config_context


@contextmanager
def validation_on(depth: str = "SCHEMA_AND_DATA") -> Iterator[None]:
    with config_context(validation_enabled=True, validation_depth=depth):
        yield
