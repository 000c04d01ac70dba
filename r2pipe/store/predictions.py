"""Scored rows as a table in the database."""

from r2pipe.engines.base import Name
from r2pipe.guard import scoring
from r2pipe.results import Results
from r2pipe.sources.rows import Rows
from r2pipe.store.ownership import replace_relation


def stage(results: Results, rows: Rows, mode: str) -> tuple[Rows, dict[str, int]]:
    """Score rows inside their engine into a temporary table, and count its statuses."""
    engine = rows.engine
    scoring.needs_of(results.design)(list(rows.types))
    with scoring.refusals():
        table = engine.materialize(scoring.query_in_engine(results, rows, mode))
        counts = engine.query(
            f"SELECT pred_status, count(*) AS n FROM {table} GROUP BY pred_status ORDER BY n DESC"
        )
    return Rows.of(engine, table, "the predictions"), dict(counts.iter_rows())


def publish_predictions(staged: Rows, name: Name) -> None:
    engine = staged.engine
    with engine.transaction(name):
        comment = "New rows with their predictions and the guard's verdict."
        replace_relation(
            engine, "table", name, engine.translate(staged.select), comment, f"prediction {name.base}"
        )
