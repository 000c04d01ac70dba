"""Times in a new fit: one that was not named is looked for, and those that were are checked."""

import logging
from collections import Counter

from r2pipe.columns import TEMPORAL, fold, kind_of
from r2pipe.engines.base import Engine
from r2pipe.errors import DataError
from r2pipe.templates import quote_name
from r2pipe.terms.binding import Binder
from r2pipe.terms.design import Design, Term

log = logging.getLogger("r2pipe")

# These settle nearly every column, so that few need a scan.
_FIRST_ROWS = 100
# Without an offset, which only some engines would apply.
_ISO = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?)?)?$"


def date_columns(design: Design, binder: Binder) -> list[Term]:
    """The columns that might be the time, to judge by their types."""
    if design.spec.time is not None:
        return []
    taken = {fold(name) for name in (*design.spec.by, design.spec.y)}
    counts = Counter(map(fold, binder.types))
    return [
        binder.time(name)
        for name, sql_type in binder.types.items()
        if kind_of(sql_type) in TEMPORAL and fold(name) not in taken and counts[fold(name)] == 1
    ]


def with_detected_time(engine: Engine, source: str, design: Design, candidates: list[Term]) -> Design:
    columns = [candidate.columns[0] for candidate in candidates]
    keys = [key.column.exact for key in design.keys]
    suits = engine.run("terms/varying", source=source, columns=columns, keys=keys).row(0)
    found = [candidate for candidate, suited in zip(candidates, suits, strict=True) if suited]
    if len(found) == 1:
        log.info(
            'Took "%s" as the time. If the order of the rows means nothing, set time to false.', found[0].name
        )
        return design.model_copy(update={"time": found[0], "time_detected": True})
    return design.model_copy(update={"time_candidates": tuple(term.name for term in found)})


def checked_time(engine: Engine, source: str, time: Term) -> Term:
    """The time, if some row has one. Without any, every check of order would pass in silence."""
    if time.form == "column" and time.columns[0].kind == "text":
        time = _checked_text(engine, source, time)

    def any_row(condition: str) -> bool:
        return not engine.query(
            f"SELECT 1 AS n FROM ({source}) AS timed WHERE {condition} LIMIT 1"
        ).is_empty()

    if not any_row(f"isfinite({time.sql})") and any_row("true"):
        raise DataError(
            f'The time "{time.name}" has no value in any row. Give a column of dates or numbers, '
            "or ISO dates such as 2026-01-31 as they are, without a cast."
        )
    return time


def refuse_date_numbers(engine: Engine, source: str, design: Design) -> None:
    """As a number, 20250101 comes 8,870 after 20241231, so its slope would mean nothing."""
    suspects = [term.columns[0] for term in design.numeric if (term.form, term.kind) == ("column", "integer")]
    for first in (_FIRST_ROWS, None):
        if not suspects:
            return
        aliases = [column.alias for column in suspects]
        examples = engine.run("terms/date_numbers", source=source, columns=aliases, first=first).row(
            0, named=True
        )
        suspects = [column for column in suspects if examples[column.alias]]
    for column in suspects:
        raise DataError(
            f'Every value of "{column.name}" could be a date, such as {examples[column.alias]}. If they are dates, '
            f"convert the column in the source. If they are numbers, write CAST({quote_name(column.name)} AS DOUBLE)."
        )


def _checked_text(engine: Engine, source: str, time: Term) -> Term:
    text = time.columns[0].exact
    longest, misfit = engine.run("terms/text_times", source=source, text=text, pattern=_ISO).row(0)
    if misfit is not None:
        raise DataError(
            f'The time "{time.name}" holds the text "{misfit}". Text must be an ISO date or time without an '
            "offset, as in 2026-01-31 or 2026-01-31 09:30. Convert the column to dates or numbers first."
        )
    return time.model_copy(update={"kind": "date"}) if longest == len("2026-01-31") else time
