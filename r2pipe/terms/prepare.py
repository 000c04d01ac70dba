"""From a spec and its rows to a design, and to the query that gives the design's columns."""

from collections.abc import Sequence

from r2pipe.columns import TEMPORAL, match_column
from r2pipe.errors import UsageError, suggest
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms import times
from r2pipe.terms.binding import Binder
from r2pipe.terms.design import Category, Design, Term
from r2pipe.terms.source import aliased_rows, with_drawn_holdout, with_lags
from r2pipe.terms.spacing import find_calendar


def new_design(rows: Rows, spec: Spec) -> tuple[Design, str]:
    """The design of a new fit, short of its categories' levels, and its source query."""
    engine, binder = rows.engine, Binder(rows.types)
    design = _bind(spec, binder)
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


def _bind(spec: Spec, binder: Binder) -> Design:
    """The design, short of what only the rows can tell: levels, a time that is not named, and the calendar."""
    keys = binder.keys(spec.by)
    numeric = tuple(binder.term(text, "x") for text in spec.x)
    categories = tuple(Category(**dict(binder.label(name, "categorical"))) for name in spec.categorical)
    outcome = binder.term(spec.y, "y")
    weight = binder.term(spec.weight, "weight") if spec.weight else None
    time = binder.time(spec.time) if spec.time else None
    absorb = None if spec.absorb is None else binder.label(spec.absorb, "absorb")
    cluster = None if spec.cluster is None else binder.label(spec.cluster, "cluster")
    binder.refuse_ambiguous(spec.where)
    binder.refuse_ambiguous(spec.holdout)

    if outcome.sql in (term.sql for term in numeric):
        raise UsageError(f'"{spec.y}" is both y and a term of x, which would fit perfectly and mean nothing.')
    if len({category.sql for category in categories}) < len(categories):
        raise UsageError(f"categorical names the same thing twice: {', '.join(spec.categorical)}")

    terms = (*numeric, outcome)
    plain = {term.columns[0] for term in terms if term.form == "column"}
    behind = dict.fromkeys(column for term in terms for column in term.current_columns if column not in plain)
    inputs = [binder.term(column.name, "x") for column in behind if column.kind not in ("text", "other")]
    _check_margin(spec, numeric)
    binder.check_types()
    return Design(
        spec=spec,
        keys=keys,
        outcome=outcome,
        numeric=numeric,
        categories=categories,
        inputs=tuple(inputs),
        weight=weight,
        time=time,
        cluster=cluster,
        absorb=absorb,
    )


def _check_margin(spec: Spec, terms: Sequence[Term]) -> None:
    """A margin is for a term, or for a column behind terms, whose range then gives theirs."""
    names = [term.name for term in terms]
    behind = [
        column.name for term in terms for column in term.columns if column.kind not in ("text", "other")
    ]
    for name in () if isinstance(spec.margin, str) else spec.margin:
        if match_column(name, names) is not None:
            continue
        if (column := match_column(name, list(dict.fromkeys(behind)))) is None:
            raise UsageError(
                f'margin names "{name}", which is not a term of x. {suggest(name, names + behind)}'
            )
        for term in terms:
            if any(lag.column.name == column for lag in term.lags):
                raise UsageError(
                    f'margin names "{name}", whose range does not give that of {term.name}. Name the term.'
                )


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
