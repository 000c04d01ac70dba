"""R² and errors of anyone's predictions."""

from collections.abc import Sequence

import polars as pl
from polars import col

from r2pipe.errors import DataError
from r2pipe.keys import key_aliases
from r2pipe.schemas.scoring import Evaluation
from r2pipe.sources.rows import Rows
from r2pipe.terms.binding import Binder


def evaluate_rows(
    rows: Rows, actual: str, predicted: str, by: Sequence[str], weight: str | None = None
) -> pl.DataFrame:
    engine, binder = rows.engine, Binder(rows.types)
    keys = binder.keys(by)
    outcome, prediction = binder.term(actual, "actual"), binder.term(predicted, "predicted")
    weights = binder.term(weight, "weight") if weight else None
    binder.check_types()
    source = engine.render("terms/source", relation=rows.relation, columns=binder.columns.values())
    if not rows.stable:
        source = f"SELECT * FROM {engine.materialize(source)}"
    sums = engine.run(
        "score/evaluate", source=source, keys=keys, actual=outcome, predicted=prediction, weight=weights
    )
    if not (sums["n_obs"] + sums["n_dropped"]).sum():
        raise DataError(f"There are no rows in {rows.label}, so there is nothing to evaluate.")

    positions = key_aliases(len(keys))
    sums = sums.sort(positions, nulls_last=True) if keys else sums
    size = pl.max_horizontal(col("low").abs(), col("high").abs())
    constant = col("high") - col("low") <= 2 * outcome.precision * size
    spread = col("deviation_square") - col("deviation") ** 2 / col("weight")
    ss_tot = pl.when(constant).then(0.0).otherwise(spread)
    measures = {
        "ss_tot": ss_tot,
        "ss_res": col("ss_res"),
        "r2": pl.when(ss_tot.is_finite()).then(1 - col("ss_res") / ss_tot),
        "rmse": (col("ss_res") / col("weight")).sqrt(),
        "mae": col("absolute_miss") / col("weight"),
        "bias": col("miss") / col("weight"),
    }
    table = sums.with_columns(**{name: pl.when(e.is_finite()).then(e) for name, e in measures.items()})
    return Evaluation.conform(table, rows.name_keys(sums.select(positions), keys))
