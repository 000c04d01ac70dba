"""From a spec and a source to a scanner of the rows that they select."""

from dataclasses import dataclass

from r2pipe.errors import DataError
from r2pipe.passes import limits
from r2pipe.passes.scanner import Query, Scanner
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.terms.design import Category
from r2pipe.terms.levels import with_levels
from r2pipe.terms.prepare import new_design


@dataclass(frozen=True)
class Levels(Query):
    template = "fit/levels"
    category: Category
    limit: int


def scanner_for(rows: Rows, spec: Spec) -> Scanner:
    design, source = new_design(rows, spec)
    engine, values = rows.engine, []
    for category in design.categories:
        query = Levels(category, limit=engine.dialect.max_terms + 1)
        values.append(Scanner(engine, source, design).run(query).to_series())
        limits.check_levels(category.name, len(values[-1]), engine.dialect)
    design = with_levels(design, rows, values)
    limits.check_terms(design, engine.dialect)
    if not design.predictors:
        names = ", ".join(spec.categorical)
        raise DataError(f"The usable rows have fewer than two levels of {names}, so there is no term to fit.")
    return Scanner(engine, source, design)


def count_rows(scanner: Scanner, rows: Rows) -> int:
    where = scanner.design.spec.where
    count = f"SELECT count(*) AS n FROM ({scanner.source}) AS every_row"
    if not (n_rows := rows.height if rows.height and not where else int(scanner.engine.value(count))):
        unmet = f" that meet the condition {where}" if where else ""
        raise DataError(f"There are no rows in {rows.label}{unmet}, so there is nothing to fit.")
    return n_rows
