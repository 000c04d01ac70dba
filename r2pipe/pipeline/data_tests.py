"""Data tests. They run on staged rows and results, before anything is published."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from sqlglot import exp

from r2pipe import changes
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.pipeline.settings import Test
from r2pipe.results import Results
from r2pipe.sources.frames import open_frame
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_name
from r2pipe.terms import expressions
from r2pipe.terms.binding import Binder
from r2pipe.terms.rewriting import to_sql

EXAMPLE_COLUMNS = 4

# A test that failed, with what it found.
Failure = tuple[Test, str]


def failures(tests: Iterable[Test], check: Callable[[Test], str | None]) -> list[Failure]:
    return [(test, found) for test in tests if (found := check(test))]


def require_passed(failed: Iterable[Failure], advice: str = "") -> list[str]:
    """Raise for the failures of severity error, and return the others as warnings."""
    failed = list(failed)
    if errors := [found for test, found in failed if test.severity == "error"]:
        raise DataError(f"Test failed: {'; '.join(errors)}.{advice}")
    return [found for _, found in failed]


def check_results(test: Test, results: Results) -> str | None:
    if test.min_fitted_share is None:
        with DuckDBEngine.private() as engine:
            return _unmet(test, open_frame(engine, results.tables[test.table or "summary"]))
    fitted, groups = changes.estimated_groups(results).height, results.summary.height
    if fitted / groups >= test.min_fitted_share:
        return None
    found = f"min_fitted_share is {test.min_fitted_share:g}, and {fitted:,} of {groups:,} groups were fitted"
    aliased = results.n_fitted - fitted
    return found + f", not counting {aliased:,} whose numeric terms are all aliased" * bool(aliased)


def check_change(test: Test, published: Results, results: Results) -> str | None:
    """A test against the published run. It raises UsageError if the two runs cannot be compared."""
    if test.kind == "max_moved_share":
        return _above(test, *changes.count_moved(published, results), "groups have a numeric term that moved")
    if test.kind == "max_warned_share":
        return _above(test, *changes.count_warned(published, results), "groups have a new warning")
    before, after = (int(run.summary["n_obs"].sum()) for run in (published, results))
    return _above(test, before - after, before, "usable rows of the published run are lost") or _above(
        test, *changes.count_lost(published, results), "fitted groups of the published run are lost"
    )


def check_rows(test: Test, rows: Rows, statuses: Mapping[str, int] = {}) -> str | None:
    if test.kind == "max_refused_share":
        total = sum(statuses.values())
        return _above(test, total - statuses.get("ok", 0), total, "rows are not ok")
    if test.kind == "max_outside_share":
        outside, judged = rows.engine.query(
            "SELECT count(CASE WHEN outside_interval THEN 1 END) AS outside, "
            f"count(outside_interval) AS judged FROM {rows.relation}"
        ).row(0)
        if not judged:
            return "max_outside_share has no row with both a prediction and an outcome"
        return _above(test, outside, judged, "rows with a residual are outside their interval")
    return _unmet(test, rows)


def _above(test: Test, count: int, total: int, what: str) -> str | None:
    limit = getattr(test, test.kind)
    if total and count / total > limit:
        return f"{test.kind} is {limit:g}, and {count:,} of {total:,} {what}"
    return None


def _unmet(test: Test, rows: Rows) -> str | None:
    binder = Binder(rows.types)
    condition, where = binder.condition(test.expect), binder.condition(test.where) or "true"
    tested = f"FROM {rows.relation} WHERE {where}"
    label = f"expect {test.expect}" + (f" where {test.where}" if test.where else "")

    if aggregates := _aggregates(expressions.parse(str(test.expect), list(rows.types))):
        columns = {name: quote_name(name) for name in rows.types}
        values = (
            f"{to_sql(call, rows.types, columns)} AS v{i}" for i, call in enumerate(aggregates.values())
        )
        passed, *found = rows.engine.query(f"SELECT {condition} AS passed, {', '.join(values)} {tested}").row(
            0
        )
        # An aggregate of no rows is NULL. If that passed, a misspelt term in `where` would disable the test.
        return None if passed else f"{label} is not true: {_shown(zip(aggregates, found, strict=True))}"

    # As in dbt and in a CHECK constraint, a row fails where the condition is false, not where it is NULL.
    offending = f"{tested} AND NOT ({condition})"
    if not (count := rows.engine.value(f"SELECT count(*) AS n {offending}")):
        return None
    example = rows.engine.query(f"SELECT * {offending} LIMIT 1")[:, :EXAMPLE_COLUMNS].row(0, named=True)
    return f"{label} is false in {count:,} row{'s' * (count != 1)}, such as {_shown(example.items())}"


def _shown(values: Iterable[tuple[str, object]]) -> str:
    return ", ".join(f"{name} = {'NULL' if value is None else value}" for name, value in values)


def _aggregates(tree: exp.Expr) -> dict[str, exp.Expr]:
    """The aggregates of a condition by their text, apart from those of its subqueries."""
    calls = (
        call.parent if isinstance(call.parent, exp.Filter | exp.WithinGroup) else call
        for call in tree.find_all(exp.AggFunc, exp.Anonymous)
        if not call.find_ancestor(exp.Select)
        and (isinstance(call, exp.AggFunc) or call.name.lower() in _aggregate_names())
    )
    return {call.sql("duckdb", normalize_functions="lower"): call for call in calls}


@cache
def _aggregate_names() -> frozenset[str]:
    """sqlglot knows only the common ones."""
    with DuckDBEngine.private() as engine:
        found = engine.query("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
    return frozenset(found["function_name"])
