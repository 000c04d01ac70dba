"""Holds a node's rows to its contract."""

from typing import Any, Literal

from r2pipe.engines.base import Engine, Name
from r2pipe.errors import DataError
from r2pipe.pipeline.quarantine import quarantine
from r2pipe.pipeline.settings import Checked
from r2pipe.sources.contracts import enforce
from r2pipe.sources.rows import Rows
from r2pipe.store.ownership import replace_relation
from r2pipe.store.runs import public


def screened(rows: Rows, contract: Any, settings: Checked, node: Name, warnings: list[str]) -> Rows:
    """The rows that satisfy the contract. The others fail the node, or go to its rejects table."""
    if not contract:
        return rows
    if settings.on_invalid == "error":
        return enforce(rows, contract)
    parted, rejects = quarantine(rows, contract), public(node, "rejects")
    comment = f"The rows that break the contract of {node.base}."
    put_for(node, rows.engine, "table", rejects, rows.engine.translate(parted.rejects), comment)
    broken = "; ".join(map(str, parted.breaches))
    if parted.none_valid:
        raise DataError(f"Every row breaks the contract: {broken}.")
    if broken:
        warnings.append(f"quarantined in {rejects.base}: {broken}")
    return parted.valid


def put_for(
    node: Name, engine: Engine, kind: Literal["table", "view"], name: Name, native: str, comment: str
) -> None:
    """Create or replace a table or view that belongs to a node."""
    with engine.publisher.transaction(name):
        replace_relation(engine, kind, name, native, comment, f"project node {node.base}")
