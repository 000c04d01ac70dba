"""From a spec and a source to a scanner of the rows that they select."""

from collections.abc import Iterable

from r2pipe import binding, expressions, progress
from r2pipe.design import Column, Design
from r2pipe.errors import DataError, EngineError, UsageError
from r2pipe.fitting.levels import with_levels
from r2pipe.fitting.scan import Scanner
from r2pipe.fitting.short_keys import with_uuids
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec


def scanner_for(rows: Rows, spec: Spec, design: Design | None = None) -> Scanner:
    """The scanner has a new design, unless given one that was fitted on these rows before."""
    binder = binding.Binder(rows.types)
    bound = binding.bind(spec, binder)
    # A run that was fitted before knows its groups by their text.
    rows, stand_ins = (rows, {}) if design else with_uuids(rows, bound.keys)
    source = _source(rows, spec, binder, stand_ins.values())
    design = design or with_levels(Scanner(rows.engine, source, bound, stand_ins))
    if not design.predictors:
        names = ", ".join(spec.categorical)
        raise DataError(f"The usable rows have fewer than two levels of {names}, so there is no term to fit.")
    return Scanner(rows.engine, source, design, stand_ins, None if spec.where else rows.height)


def _source(rows: Rows, spec: Spec, binder: binding.Binder, stand_ins: Iterable[Column]) -> str:
    """A query that gives the same rows each time that it runs."""
    engine = rows.engine
    source = engine.render(
        "fit/source",
        relation=rows.relation,
        columns=[*binder.columns.values(), *stand_ins],
        where=binder.condition(spec.where),
        holdout=binder.condition(spec.holdout),
        hashed_share=0 if spec.time else spec.holdout_share,
        hashed=rows.types,
    )
    if conditions := [text for text in (spec.where, spec.holdout) if isinstance(text, str)]:
        try:
            engine.describe(source)
        except EngineError as error:
            hint = (
                ' A key in a file is text unless told otherwise: types={"size": "number"}.' * rows.from_text
            )
            raise UsageError(
                f"Cannot apply the condition {' or '.join(conditions)}: {error}{hint}"
            ) from error
    trees = (expressions.parse(text, list(rows.types)) for text in conditions)
    if rows.stable and not any(map(expressions.is_volatile, trees)):
        return source
    progress.announce(f"Reading {rows.label}")
    return f"SELECT * FROM {engine.materialize(source)}"
