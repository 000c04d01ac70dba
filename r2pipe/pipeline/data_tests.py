"""Data tests. They run on staged rows, before anything is published."""

from collections.abc import Iterable, Mapping

from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.errors import DataError
from r2pipe.pipeline.settings import Test
from r2pipe.results import Results
from r2pipe.sources.frames import open_frame
from r2pipe.sources.rows import Rows
from r2pipe.terms.binding import Binder

EXAMPLE_COLUMNS = 4


def audit_regression(tests: Iterable[Test], results: Results) -> list[str]:
    def failure(test: Test) -> str | None:
        if test.min_fitted_share is None:
            with DuckDBEngine.private() as engine:
                return _unmet(test, open_frame(engine, results.tables[test.table or "summary"]))
        fitted, groups = results.n_fitted, results.summary.height
        if fitted / groups >= test.min_fitted_share:
            return None
        return (
            f"min_fitted_share is {test.min_fitted_share:g}, and {fitted:,} of {groups:,} groups were fitted"
        )

    return _judged((test, failure(test)) for test in tests)


def audit_rows(tests: Iterable[Test], rows: Rows, statuses: Mapping[str, int] = {}) -> list[str]:
    def failure(test: Test) -> str | None:
        if test.max_refused_share is None:
            return _unmet(test, rows)
        total = sum(statuses.values())
        if (refused := total - statuses.get("ok", 0)) / total <= test.max_refused_share:
            return None
        return (
            f"max_refused_share is {test.max_refused_share:g}, and {refused:,} of {total:,} rows are not ok"
        )

    return _judged((test, failure(test)) for test in tests)


def _judged(outcomes: Iterable[tuple[Test, str | None]]) -> list[str]:
    """Raise for the failed tests of severity error, and return the others as warnings."""
    failed = [(test.severity, failure) for test, failure in outcomes if failure]
    if errors := [failure for severity, failure in failed if severity == "error"]:
        raise DataError(f"Test failed: {'; '.join(errors)}.")
    return [failure for _, failure in failed]


def _unmet(test: Test, rows: Rows) -> str | None:
    """As in dbt and in a CHECK constraint, a row fails where the condition is false, not where it is NULL."""
    offending = f"FROM {rows.relation} WHERE NOT ({Binder(rows.types).condition(test.expect)})"
    if not (count := rows.engine.value(f"SELECT count(*) AS n {offending}")):
        return None
    example = rows.engine.query(f"SELECT * {offending} LIMIT 1").row(0, named=True)
    shown = ", ".join(f"{name} = {value}" for name, value in list(example.items())[:EXAMPLE_COLUMNS])
    return f"expect {test.expect} is false in {count:,} row{'s' * (count != 1)}, such as {shown}"
