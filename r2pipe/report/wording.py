"""Numbers, dates and counts as a person would write them."""

import math
from datetime import datetime, timedelta

from r2pipe.terms.design import Term
from r2pipe.units import SECONDS_PER_DAY

EPOCH = datetime(1970, 1, 1)


def number(value: float, digits: int = 3) -> str:
    """To this many significant digits, but a whole number in full."""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
    text = f"{value:,.{decimals}f}" if abs(value) >= 10_000 else f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float) -> str:
    # 99.7% must not read as all of it.
    return f"{number(100 * share, 4 if 0.99 < share < 1 else 2)}%"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def value_of(term: Term, value: float) -> str:
    if term.kind not in ("date", "timestamp") or not -700_000 < value < 2_900_000:
        return number(value, 6).replace(",", "")
    moment = EPOCH + timedelta(seconds=round(value * SECONDS_PER_DAY))
    return str(moment.date() if term.kind == "date" else moment)


def listed(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)
