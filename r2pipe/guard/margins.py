"""Widens the terms' ranges by the margins that the user asked for."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from r2pipe.columns import fold
from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.estimate.arrays import Floats
from r2pipe.passes.records import floats
from r2pipe.terms.design import Column, Design, Term

# A term may turn or end inside its column's margin, so it is computed at this many points on each side.
STEPS = 16


def widened(design: Design, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The predictors' bounds, from those of all the measured terms. Each is shaped (terms, groups)."""
    margin = design.spec.margin
    amounts: Mapping[str, float | str]
    if isinstance(margin, str):
        amounts, columns = {fold(term.name): margin for term in design.numeric}, {}
    else:
        amounts = {fold(name): amount for name, amount in margin.items()}
        columns = {raw.columns[0]: i for i, raw in enumerate(design.measured) if raw.form == "column"}

    def room(name: str, position: int) -> Floats:
        amount, width = amounts.get(fold(name), 0.0), high[position] - low[position]
        if isinstance(amount, str):
            return np.asarray(float(amount[:-1]) / 100 * width)
        return np.full(width.shape, amount)

    below, above = np.zeros((2, len(design.predictors), low.shape[1]))
    for j, term in enumerate(design.numeric):
        below[j] = above[j] = room(term.name, j)
        behind = {column: columns[column] for column in term.columns if column in columns}
        if term.form != "column" and not term.lags:
            ranges = {column: (low[i], high[i], room(column.name, i)) for column, i in behind.items()}
            if any(room.any() for _, _, room in ranges.values()):
                below[j], above[j] = np.fmax(below[j], _room_through_columns(term, ranges))
    return low[: len(below)] - below, high[: len(above)] + above


def _room_through_columns(term: Term, ranges: Mapping[Column, tuple[Floats, Floats, Floats]]) -> Floats:
    """(2, groups): how much farther down and up a term goes once its columns have their margins."""
    groups = pl.DataFrame(
        {
            f"{name}_{column.alias}": values
            for column, bounds in ranges.items()
            for name, values in zip(("low", "high", "margin"), bounds, strict=True)
        }
    ).with_row_index("gid")
    with_margin = [column for column, (_, _, margin) in ranges.items() if margin.any()]
    steps = STEPS if len(with_margin) == 1 else 1
    with DuckDBEngine.private() as engine:
        found = engine.run(
            "fit/guard_margins",
            groups=engine.upload(groups),
            term=term,
            steps={column: steps * (column in with_margin) for column in ranges},
        )
    return np.array([floats(found["below"]), floats(found["above"])])
