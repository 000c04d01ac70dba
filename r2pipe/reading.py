"""The options for reading a file."""

import codecs
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

from pydantic import field_validator

from r2pipe.settings import Settings

FileType = Literal["text", "integer", "number", "date", "boolean"]


class Reading(Settings):
    """What a file cannot say about itself."""

    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    # For each column, a FileType or the pattern of its dates.
    types: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    # The first and the last line to read, counting from 1.
    lines: tuple[int, int | None] | None = None
    keep_totals: bool = False

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f'"{value}" is not a known encoding; try "cp1252" or "utf-16"') from None

    @field_validator("types")
    @classmethod
    def _type_or_pattern(cls, types: dict[str, str]) -> dict[str, str]:
        for wanted in types.values():
            if wanted not in get_args(FileType) and not re.search("%[YyG]", wanted):
                known = ", ".join(get_args(FileType))
                raise ValueError(
                    f'"{wanted}" is none of {known}, nor a date format with a year, such as %Y%m%d'
                )
        return types

    @field_validator("missing", mode="before")
    @classmethod
    def _markers(cls, value: Any) -> Any:
        markers = value if isinstance(value, list | tuple | set) else [] if value is None else [value]
        return [str(marker).strip() for marker in markers]

    @field_validator("lines", mode="before")
    @classmethod
    def _first_and_last(cls, value: Any) -> Any:
        if value is None:
            return None
        ends = value if isinstance(value, list | tuple) else [value]
        text = "-".join("" if end is None else str(end) for end in ends)
        if found := re.fullmatch(r"([1-9]\d*)? *[-:] *([1-9]\d*)?", text):
            first, last = int(found[1] or 1), found[2] and int(found[2])
            if not last or first <= last:
                return first, last
        raise ValueError('give the first and last line, counting from 1, as in "4-120", "4-" or "-120"')


class ReadingOptions(TypedDict, total=False):
    """`Reading`, as keyword arguments."""

    sheet: str | None
    encoding: str
    decimal: str | None
    date_order: str | None
    types: Mapping[str, str]
    missing: str | float | Sequence[str | float] | None
    lines: str | Sequence[int | None] | None
    keep_totals: bool
