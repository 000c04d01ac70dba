"""DuckDB's SQL, in which every query is written."""

from collections.abc import Iterable

from r2pipe.engines.dialects.base import Dialect


class DuckDB(Dialect):
    name = "duckdb"

    in_process = True
    typeof_names_fields = True
    function_template = "score/duckdb_functions"

    # Otherwise DuckDB copies every later step into each aggregate, and takes minutes to plan a wide model.
    join_fence = "OFFSET 0"
    # Otherwise DuckDB puts off each term until after the join, and plans for a time that grows with terms⁴.
    # This keeps every row. An OFFSET would too, but before a join it leaves the query one thread.
    terms_fence = "USING SAMPLE 100 PERCENT (system)"
    # Otherwise DuckDB moves the step's work past the join, and does it for every row.
    materialized = "MATERIALIZED"

    def all_finite(self, values: Iterable[str]) -> str:
        # One test of the sum settles nearly every row, at a fraction of the cost.
        values = list(values)
        each = super().all_finite(values)
        return f"(isfinite({' + '.join(values)}) OR {each})" if len(values) > 1 else each

    def whole_row(self, alias: str) -> str:
        return "struct_pack(*COLUMNS(*))"

    def translate(self, sql: str) -> str:
        return sql
