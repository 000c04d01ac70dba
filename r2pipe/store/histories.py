"""The query behind a history view: the union of a table's archives, whose columns differ."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from r2pipe.results import Results
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.store.archives import Archives, split_columns, uploaded
from r2pipe.store.runs import RUNS


def history_query(
    archives: Archives,
    suffix: str,
    runs: Iterable[Mapping[str, Any]],
    latest: Results,
    *,
    stored: bool = True,
) -> tuple[str, list[str]]:
    """A query for a table's rows in these runs of the log, and its columns.

    It has at least the columns of `latest`, and also its rows if that run is not yet `stored`.
    """
    engine = archives.engine
    designs = {run["layout"]: run["design"] for run in runs}
    sources = {
        archives.relation(suffix, layout): [key["name"] for key in json.loads(design)["keys"]]
        for layout, design in designs.items()
        if archives.has(suffix, layout)
    }
    own = f"({uploaded(engine, latest, suffix, rows=not stored)}) AS latest"
    sources[own] = latest.design.key_names
    described = {source: engine.describe(f"SELECT * FROM {source}") for source in sources}
    splits = {source: split_columns(suffix, described[source], keys) for source, keys in sources.items()}

    keys: dict[str, str] = {}
    for key in (key for leading, _ in splits.values() for key in leading):
        keys.setdefault(key.lower(), key)
    names = RESULT_TABLES[suffix].names(keys)
    # For each source, the view's columns that it has, with the names that it has them under.
    parts = {
        source: {keys[key.lower()]: key for key in leading}
        | {names[declared]: column for declared, column in columns.items() if declared in names}
        for source, (leading, columns) in splits.items()
    }
    fallback = {ours: described[own][theirs] for ours, theirs in parts[own].items()}
    if stored or latest.tables[suffix].is_empty():
        del parts[own]

    types = {}
    for column in [*keys.values(), *names.values()]:
        found = {described[source][part[column]] for source, part in parts.items() if column in part}
        types[column] = "VARCHAR" if len(found) > 1 else found.pop() if found else fallback[column]
    log = None if engine.dialect.has_transactions else engine.publisher.relation(archives.name.sibling(RUNS))
    return engine.render("store/history", parts=parts, types=types, log=log, unstored=own), list(types)
