"""The queries, as Jinja templates in DuckDB's dialect."""
