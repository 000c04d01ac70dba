"""Parts the rows that break a contract from the rest. Only row numbers come back, so no value is converted."""

from dataclasses import dataclass, replace

import pandera.polars as pa
import polars as pl

from r2pipe.columns import fold
from r2pipe.sources.audit import ROW, Audit, Breach
from r2pipe.sources.contracts import with_defaults
from r2pipe.sources.rows import Rows
from r2pipe.sources.text import UNREAD

REASON = "reject_reason"


@dataclass(frozen=True)
class Parted:
    valid: Rows
    rejects: str  # A query.
    breaches: list[Breach]
    none_valid: bool


def quarantine(rows: Rows, contract: pa.DataFrameSchema) -> Parted:
    engine, rows = rows.engine, with_defaults(rows, contract)
    numbered = engine.materialize(f"SELECT {engine.dialect.row_id} AS {ROW}, * FROM {rows.relation}")
    audit = Audit(replace(rows, relation=numbered, types={ROW: "BIGINT", **rows.types}), contract)
    if any(breach.rows is None for breach in audit.breaches):
        audit.require_valid()  # No choice of rows would mend it.

    numbers = audit.table.select(ROW).collect()
    marked = [
        numbers.filter(breach.rows).with_columns(rule=pl.lit(breach.rule))
        for breach in audit.breaches
        if breach.rows is not None
    ]
    broken = pl.concat([numbers.clear().with_columns(rule=pl.lit("")), *marked])
    reasons = broken.group_by(ROW).agg(pl.col("rule").str.join("; "))

    columns, reason = [name for name in rows.types if name != UNREAD], REASON
    while reason in map(fold, columns):
        reason += "_"
    context = {"numbered": numbered, "reasons": engine.upload(reasons), "columns": columns, "row": ROW}
    unread = UNREAD if UNREAD in rows.types else None
    valid = engine.materialize(engine.render("read/quarantine", reason=None, **context))
    return Parted(
        valid=replace(Rows.of(engine, valid, rows.label), from_text=rows.from_text),
        rejects=engine.render("read/quarantine", reason=reason, unread=unread, **context),
        breaches=audit.breaches,
        none_valid=0 < reasons.height == numbers.height,
    )
