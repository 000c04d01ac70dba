"""A column of text, and how its cells are to be read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from r2pipe.formulas import QUOTED_FORMULA
from r2pipe.reading import Reading
from r2pipe.sources.text import HARD_SPACE, PADDING
from r2pipe.templates import render


class Found(NamedTuple):
    """The values of a column that pass a test, among those that are not missing."""

    rows: int
    share: float
    example: str


@dataclass(eq=False)
class TextColumn:
    """The column `v<position>` of a table of text. `use` is a Use, or a date format."""

    position: int
    name: str
    use: str
    # Whether values that fit no format are allowed, and whether there are any.
    tolerant: bool = False
    has_misfits: bool = False
    format: str = "text"
    currency: str = ""
    # Which spellings mean a missing value: see is_missing in sql/read/formats.sql.
    markers: Literal["none", "machine", "doubtful", "all"] = "none"
    misfits: dict[str, Found] = field(default_factory=dict)

    @property
    def keeps_spaces(self) -> bool:
        return self.use in ("spare", "verbatim")

    @property
    def is_category(self) -> bool:
        return self.use in ("category", "text_category")

    @property
    def may_have_time(self) -> bool:
        return self.format in ("spelled", "dmy", "mdy", "serial") or "%" in self.format


def alike(columns: Iterable[TextColumn], *attributes: str) -> list[list[TextColumn]]:
    """The columns, in lists that agree on these attributes."""
    kinds = defaultdict(list)
    for column in columns:
        kinds[attrgetter(*attributes)(column)].append(column)
    return list(kinds.values())


def render_cells(template: str, reading: Reading, **context: Any) -> str:
    """A query of sql/read, with what its macros need to tidy a cell."""
    patterns = {"padding": PADDING, "hard_space": HARD_SPACE, "quoted_formula": QUOTED_FORMULA}
    return render(f"read/{template}", missing=reading.missing, **patterns, **context)
