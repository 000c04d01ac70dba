"""A file's cells as text, before any column has a type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from r2pipe.columns import Use

# When bad values are tolerated they become NULL, and this column says what they were.
UNREAD = "r2pipe_unread"


@dataclass(frozen=True)
class TextTable:
    """`relation(doubles=...)` has a column for each name in `header`, called t0, t1 and so on.

    They are text, except that it may parse those at the positions in `doubles`, which is quicker.
    """

    label: str
    relation: Callable[..., str]
    header: Sequence[str]
    uses: dict[str, Use]
    # The number of the first row, as a spreadsheet counts, whose cell at this position has this text.
    locate: Callable[[int, str], int | None]
    # Commas between cells make a decimal point likely. A format with numbers of its own makes it certain.
    decimal_point: Literal["unknown", "likely", "certain"]


def label_use(fitted: pl.Series) -> Use:
    """How to read a column of text labels, so that they match these. A frame's labels were never tidied."""
    labels = fitted.cast(pl.String)
    untidy = labels.str.contains(r"^[\s\x{200B}\x{FEFF}]|[\s\x{200B}\x{FEFF}]$|[\x{A0}\x{202F}]")
    return "verbatim" if (untidy | (labels != labels.str.normalize("NFC"))).any() else "text"
