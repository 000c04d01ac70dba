"""From a spec and its rows to a design, and to the query that gives the design's columns."""

from r2pipe.columns import TEMPORAL
from r2pipe.errors import UsageError
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms import binding
from r2pipe.terms.design import Design
from r2pipe.terms.source import source_query


def new_design(rows: Rows, spec: Spec) -> tuple[Design, str]:
    """The design of a new fit, short of its categories' levels, and its source query."""
    binder = binding.Binder(rows.types)
    design = binding.bind(spec, binder)
    source = source_query(rows, spec, binder)
    _check_windows(design)
    return design, source


def source_again(rows: Rows, design: Design) -> str:
    """The source query of a design that was fitted on these rows before. It holds no rows out."""
    spec = design.spec.model_copy(update={"holdout": 0.0})
    binder = binding.Binder(rows.types)
    binding.bind(spec, binder)
    return source_query(rows, spec, binder)


def _check_windows(design: Design) -> None:
    for argument, span in (("window", design.window), ("every", design.every)):
        if span is None:
            continue
        if design.time is None:
            raise UsageError("window needs a time. Name the column that orders the rows in time.")
        dated, name = design.time.kind in TEMPORAL, design.time.name
        if dated and not span.unit:
            raise UsageError(
                f'"{name}" holds dates, so {argument} needs a unit, as in "{span.count:g} days".'
            )
        if span.unit and not dated:
            raise UsageError(f'"{name}" holds numbers, so {argument} must be a plain number in its units.')
