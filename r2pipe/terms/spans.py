"""Lengths of time: a plain number for a numeric time, or else days or calendar months."""

import re
from dataclasses import dataclass
from typing import Literal

Unit = Literal["day", "month"]

_UNITS: dict[str, tuple[float, Unit]] = {
    "hour": (1 / 24, "day"),
    "day": (1, "day"),
    "week": (7, "day"),
    "month": (1, "month"),
    "quarter": (3, "month"),
    "year": (12, "month"),
}


@dataclass(frozen=True)
class Span:
    """Months come in whole numbers. Without a unit, the span is in whatever a numeric time counts."""

    count: float
    unit: Unit | None


def parse_span(given: float | str) -> Span:
    pattern = rf"(\d*\.?\d+(?:e[-+]?\d+)?) *(?:({'|'.join(_UNITS)})s?)?"
    found = re.fullmatch(pattern, str(given).strip().lower())
    if not found or not 0 < float(found[1]) < float("inf"):
        raise ValueError(
            f'"{given}" is not a length of time. Give a number above 0, alone for a numeric time or with '
            f'one of {", ".join(f"{unit}s" for unit in _UNITS)}, as in "52 weeks"'
        )
    size, unit = _UNITS[found[2]] if found[2] else (1, None)
    span = Span(float(found[1]) * size, unit)
    if span.unit == "month" and not span.count.is_integer():
        raise ValueError(f'"{given}" is not a whole number of months. Give it in days or weeks')
    return span
