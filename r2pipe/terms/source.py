"""The query that gives a job's rows: those that meet its condition, under fixed column names."""

from r2pipe import progress
from r2pipe.errors import EngineError, UsageError
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms import binding, expressions


def source_query(rows: Rows, spec: Spec, binder: binding.Binder) -> str:
    """A query that gives the same rows each time that it runs."""
    engine = rows.engine
    source = engine.render(
        "terms/source",
        relation=rows.relation,
        columns=[*binder.columns.values()],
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
