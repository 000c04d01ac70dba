"""The query that gives a job's rows: those that meet its condition, under fixed column names."""

from collections.abc import Iterable

from r2pipe import progress
from r2pipe.engines.base import Engine
from r2pipe.errors import EngineError, UsageError
from r2pipe.sources.rows import Rows
from r2pipe.terms import expressions
from r2pipe.terms.binding import Binder
from r2pipe.terms.design import Column, Design


def aliased_rows(rows: Rows, design: Design, columns: Iterable[Column], holdout: object = None) -> str:
    """A query that gives the same rows each time that it runs."""
    engine, binder, where = rows.engine, Binder(rows.types), design.spec.where
    source = engine.render(
        "terms/source",
        relation=rows.relation,
        columns=[*columns],
        where=binder.condition(where),
        holdout=binder.condition(holdout),
        lagged=design.longest_lag > 0,
    )
    if conditions := [text for text in (where, holdout) if isinstance(text, str)]:
        try:
            engine.describe(source)
        except EngineError as error:
            hint = (
                ' A key in a file is text unless told otherwise: types={"size": "number"}.' * rows.from_text
            )
            raise UsageError(
                f"Cannot apply the condition {' or '.join(conditions)}: {error}{hint}"
            ) from error
    trees = filter(None, map(expressions.syntax_tree, conditions))
    if rows.stable and not any(map(expressions.is_volatile, trees)):
        return source
    progress.announce(f"Reading {rows.label}")
    return f"SELECT * FROM {engine.materialize(source)}"


def with_lags(engine: Engine, source: str, design: Design) -> str:
    """Lags need the rows sorted, so they are taken once and kept for every pass."""
    if not design.calendar:
        return source
    progress.announce("Taking lags")
    return f"SELECT * FROM {engine.materialize(engine.render('terms/lagged', source=source, design=design))}"


def with_drawn_holdout(engine: Engine, source: str, design: Design) -> str:
    """With no time to say which rows are the last, a share is drawn by a hash."""
    if design.time or not design.holdout_share:
        return source
    drawn = dict.fromkeys([*(key.column for key in design.keys), *design.outcome.columns])
    return engine.render(
        "terms/drawn",
        source=source,
        drawn=[column.exact for column in drawn],
        others=[column.exact for column in design.columns if column not in drawn],
        share=design.holdout_share,
    )
