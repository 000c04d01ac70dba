"""The rows that a regression's tables will have once a run is published, for engines without transactions."""

from r2pipe.engines.base import Engine, Name
from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.store.archives import READABLE, uploaded
from r2pipe.store.histories import history_query
from r2pipe.store.stored import Stored
from r2pipe.store.wide import wide_query

PREVIEWED = [*RESULT_TABLES, *(f"{suffix}_history" for suffix in READABLE), "wide"]


def preview(engine: Engine, name: Name, results: Results, suffix: str) -> str:
    """A native query for one of the PREVIEWED."""
    if suffix == "wide":
        return wide_query(
            engine, results.design, lambda each: f"({uploaded(engine, results, each)}) AS {each}"
        )[0]
    if suffix in RESULT_TABLES:
        return engine.translate(uploaded(engine, results, suffix))
    stored = Stored.of(engine, name)
    runs, table = stored.successes.iter_rows(named=True), suffix.removesuffix("_history")
    select, _ = history_query(stored.archives, table, runs, results, stored=results.run_id in stored.kept)
    return engine.translate(select)
