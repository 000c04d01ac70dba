"""From a spec and its rows to a design, and to the query that gives the design's columns."""

from r2pipe.columns import TEMPORAL
from r2pipe.errors import UsageError
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms import times
from r2pipe.terms.binding import Binder, bind
from r2pipe.terms.design import Design, Term
from r2pipe.terms.source import aliased_rows, with_drawn_holdout, with_lags
from r2pipe.terms.spacing import find_calendar


def new_design(rows: Rows, spec: Spec) -> tuple[Design, str]:
    """The design of a new fit, short of its categories' levels, and its source query."""
    engine, binder = rows.engine, Binder(rows.types)
    design = bind(spec, binder)
    dates = times.date_columns(design, binder)
    source = aliased_rows(rows, design, binder.columns.values(), spec.holdout)
    if not rows.from_text:  # A file's reader has asked already.
        times.refuse_date_numbers(engine, source, design)
    if design.time:
        design = design.model_copy(update={"time": times.checked_time(engine, source, design.time)})
    elif dates:
        design = times.with_detected_time(engine, source, design, dates)
    if design.window:
        _check_windows(design, _required_time(design, "window needs"))
    if design.longest_lag:
        calendar = find_calendar(engine, source, design, _required_time(design, "lag and diff need"))
        design = design.model_copy(update={"calendar": calendar})
    return design, with_drawn_holdout(engine, with_lags(engine, source, design), design)


def source_again(rows: Rows, design: Design) -> str:
    """The source query of a design that was fitted on these rows before. It holds no rows out."""
    return with_lags(rows.engine, aliased_rows(rows, design, design.columns), design)


def _required_time(design: Design, who_needs: str) -> Term:
    if design.time is None:
        choice = f": one of {', '.join(design.time_candidates)}" if design.time_candidates else ""
        raise UsageError(f"{who_needs} a time. Give time, the column that orders the rows{choice}.")
    return design.time


def _check_windows(design: Design, time: Term) -> None:
    for argument, span in (("window", design.window), ("every", design.every)):
        if span and not span.unit and time.kind in TEMPORAL:
            raise UsageError(
                f'"{time.name}" holds dates, so {argument} needs a unit, as in "{span.count:g} days".'
            )
        if span and span.unit and time.kind not in TEMPORAL:
            raise UsageError(f'"{time.name}" holds numbers, so {argument} must be a plain number too.')
