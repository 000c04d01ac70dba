"""From a spec and a source to a scanner of the rows that they select."""

from r2pipe.errors import DataError
from r2pipe.fitting import limits
from r2pipe.fitting.scan import Scanner
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms import binding
from r2pipe.terms.design import Design
from r2pipe.terms.levels import with_levels
from r2pipe.terms.source import source_query


def scanner_for(rows: Rows, spec: Spec, design: Design | None = None) -> Scanner:
    """The scanner has a new design, unless given one that was fitted on these rows before."""
    binder = binding.Binder(rows.types)
    bound = binding.bind(spec, binder)
    source = source_query(rows, spec, binder)
    design = design or _with_levels(Scanner(rows.engine, source, bound), rows)
    if not design.predictors:
        names = ", ".join(spec.categorical)
        raise DataError(f"The usable rows have fewer than two levels of {names}, so there is no term to fit.")
    return Scanner(rows.engine, source, design, None if spec.where else rows.height)


def _with_levels(scanner: Scanner, rows: Rows) -> Design:
    values = []
    for category in scanner.design.categories:
        values.append(scanner.run("levels", category=category, limit=limits.MAX_TERMS + 1).to_series())
        limits.check_levels(category.name, len(values[-1]))
    design = with_levels(scanner.design, rows, values)
    limits.check_terms(design, scanner.engine.dialect)
    return design
