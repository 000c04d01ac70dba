"""Scored rows as a table in the database."""

from r2pipe.engines.base import Name
from r2pipe.guard.scoring import Scorer, refusals
from r2pipe.results import Results
from r2pipe.sources.rows import Rows
from r2pipe.store.ownership import prediction, replace_relation


def stage(results: Results, rows: Rows, mode: str, *, residuals: bool = False) -> tuple[Rows, dict[str, int]]:
    """Score rows inside their engine into a temporary table, and count its statuses."""
    engine = rows.engine
    with refusals():
        table = engine.materialize(Scorer(results, mode, residuals=residuals).query(rows))
        counts = engine.query(
            f"SELECT pred_status, count(*) AS n FROM {table} GROUP BY pred_status ORDER BY n DESC"
        )
    return Rows.of(engine, table, "the predictions"), dict(counts.iter_rows())


def publish_predictions(staged: Rows, name: Name) -> None:
    engine = staged.engine
    with engine.publisher.transaction(name):
        comment = "New rows with their predictions and the guard's verdict."
        replace_relation(engine, "table", name, engine.translate(staged.select), comment, prediction(name))
