"""The options for reading a file."""

import codecs
from collections.abc import Mapping
from typing import Literal, TypedDict

from pydantic import (
    field_validator,
)

from r2pipe.settings import Settings

FileType = Literal["text", "integer", "number", "date", "boolean"]


class Reading(Settings):
    """What a file cannot say about itself."""

    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    types: dict[str, FileType] = {}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f'"{value}" is not a known encoding; try "cp1252" or "utf-16"') from None


class ReadingOptions(TypedDict, total=False):
    """`Reading`, as keyword arguments."""

    sheet: str | None
    encoding: str
    decimal: str | None
    date_order: str | None
    types: Mapping[str, str]
