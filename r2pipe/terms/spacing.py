"""Finds the calendar of the series from the distances between their rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from r2pipe.columns import TEMPORAL
from r2pipe.engines.base import Engine
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.terms.calendar import Calendar
from r2pipe.terms.design import Design, Term
from r2pipe.units import SECONDS_PER_DAY

# In days. The month is the Gregorian calendar's mean one.
_LONG_TICKS = {"month": 365.2425 / 12, "week": 7.0}
_SHORT_TICKS = {
    "day": 1.0,
    "hour": 1 / 24,
    "minute": 60 / SECONDS_PER_DAY,
    "second": 1 / SECONDS_PER_DAY,
    "millisecond": 0.001 / SECONDS_PER_DAY,
}
# If the shortest distance is rarer than this, it comes from stray rows and is not the period.
_RAREST_STEP = 0.1
# Working days that no series has are holidays if gaps would explain even one with less than this chance.
_COINCIDENCE = 0.01


def find_calendar(engine: Engine, source: str, design: Design, time: Term) -> Calendar:
    """The coarsest calendar on which the rows of every series are whole periods apart."""
    times = engine.run("terms/successions", source=source, design=design)
    pairs = times.drop_nulls("earlier").with_columns(gap=pl.col("later") - pl.col("earlier"))
    if pairs.is_empty():
        raise DataError(f'lag and diff need earlier rows, but no series has two with a "{time.name}".')
    closest = pairs.sort("gap", "later", "example").row(0, named=True)
    if closest["gap"] == 0:
        raise DataError(
            f"Two rows have {closest['example']}, so lag and diff cannot tell which to use. Add the column "
            "that tells them apart to by or absorb, or combine them first. Lags are taken before where."
        )
    with DuckDBEngine.private() as local:
        uploaded = local.upload(pairs.select("earlier", "later", "n"))
        for calendar in _calendars(times, closest["gap"], dated=time.kind in TEMPORAL):
            if step := _step(local.run("terms/gaps", pairs=uploaded, calendar=calendar)):
                return calendar.model_copy(update={"step": step})
    rounded = f"date_trunc('week', {time.name})" if time.kind in TEMPORAL else f"round({time.name})"
    raise DataError(
        f'lag and diff need regular periods, but the rows are unevenly spaced in "{time.name}". The closest '
        f"to the row before it has {closest['example']}. Give the period as the time, as in {rounded}."
    )


def _step(gaps: pl.DataFrame) -> int | None:
    """The ticks in a period, if the distances between rows are those of a regular series with gaps."""
    step, count = gaps.row(0)
    if gaps["gap"].has_nulls() or step == 0 or count / gaps["n"].sum() < _RAREST_STEP:
        return None
    return None if (gaps["gap"] % step != 0).any() else int(step)


def _calendars(times: pl.DataFrame, shortest: float, *, dated: bool) -> Iterator[Calendar]:
    origin = times["later"].sort()[0]
    if not dated:
        # Fractions such as 2019.083 are rounded, so a twelfth is tried before the distance itself.
        for length in (1, 1 / max(round(1 / shortest), 1), shortest):
            yield Calendar(origin=origin, length=length)
        return
    yield from (Calendar(origin=origin, length=length, unit=unit) for unit, length in _LONG_TICKS.items())
    if round(shortest) == 1:
        yield from _working_days(times, origin)
    yield from (Calendar(origin=origin, length=length, unit=unit) for unit, length in _SHORT_TICKS.items())


def _working_days(times: pl.DataFrame, origin: float) -> Iterator[Calendar]:
    """The calendar without the weekdays that never occur, if there are such and each had two chances."""
    days = (times["later"] - origin).round().cast(pl.Int64).to_numpy()
    series = np.bincount(days, weights=times["n"].to_numpy())  # How many have a row, for each day.
    weekdays = np.unique(days % 7)
    if weekdays.size == 7 or (series.size < 14 and not _skips_weekend(weekdays, origin)):
        return
    working = np.flatnonzero(np.isin(np.arange(series.size) % 7, weekdays))
    open_days, empty = working[series[working] > 0], working[series[working] == 0]
    # One series cannot tell a holiday from a gap. Several can, since their gaps seldom coincide.
    after = np.searchsorted(open_days, empty)
    witnesses = np.minimum(series[open_days[after - 1]], series[open_days[after]])
    absent = 1 - series[open_days].mean() / series.max()
    holidays = empty[(witnesses > 1) & (absent**witnesses * working.size < _COINCIDENCE)]
    yield Calendar(
        origin=origin, length=1, unit="working day", weekdays=weekdays.tolist(), holidays=holidays.tolist()
    )


def _skips_weekend(weekdays: np.ndarray, origin: float) -> bool:
    """Whether these are Monday to Friday. Day 0, 1970-01-01, was a Thursday."""
    return set((weekdays + round(origin) + 3) % 7) == set(range(5))
