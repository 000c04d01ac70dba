"""What to draw for a group: a sample of its rows, read again from the source, and its fitted curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from r2pipe.errors import R2PipeError
from r2pipe.estimate.arrays import Floats
from r2pipe.guard import scoring
from r2pipe.passes.records import floats, from_lists, read_basis
from r2pipe.passes.scanner import Leverages, Scanner
from r2pipe.results import Results
from r2pipe.settings import Resources
from r2pipe.sources import open_rows
from r2pipe.terms import binding
from r2pipe.terms.design import Design, Term
from r2pipe.terms.prepare import source_again
from r2pipe.units import SECONDS_PER_DAY

MOST_POINTS = 400
MOST_INFLUENTIAL = 10
# A row is marked if its Cook's distance is at least this share of its group's largest.
NOTABLE_SHARE = 0.5
CURVE_POINTS = 60
# Rows are unchanged if their sums in the stored basis agree to this share.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Points(Leverages):
    template = "fit/points"
    share: Floats
    notable: Floats
    axis: int
    most_points: int = MOST_POINTS
    most_influential: int = MOST_INFLUENTIAL


@dataclass(frozen=True)
class Drawing:
    """`points` has x, y, residual, t and influential. If it is None, `missing` says why."""

    points: pl.DataFrame | None
    missing: str | None
    curve: pl.DataFrame | None


def axis_of(design: Design) -> tuple[int, Term] | None:
    """The one column behind every predictor, if there is one, and its place among the ranges."""
    columns = {column for term in design.predictors for column in term.columns}
    for position, (role, term) in enumerate(design.ranged):
        if role in ("predictor", "input") and term.form == "column" and {*term.columns} == columns:
            return position, term
    return None


def drawings(results: Results, positions: Sequence[int]) -> dict[int, Drawing]:
    """A drawing for each of these groups that was fitted."""
    fitted = [position for position in positions if results.summary["fit_status"][position] == "ok"]
    if not fitted:
        return {}
    return {
        position: Drawing(None, found, curve) if isinstance(found, str) else Drawing(found, None, curve)
        for position, found, curve in zip(
            fitted, _points(results, fitted), _curves(results, fitted), strict=True
        )
    }


def _points(results: Results, positions: list[int]) -> Sequence[pl.DataFrame | str]:
    origin, spec = results.origin, results.design.spec
    if origin is None or (isinstance(origin.source, str) and origin.source == "-"):
        return ["The rows were fitted from memory or a stream, and are not stored."] * len(positions)
    spec = spec.model_copy(update={"holdout": 0.0})
    try:
        with open_rows(origin, binding.needs_of(spec), Resources(lock_timeout=5)) as rows:
            return _sample(
                results, positions, Scanner(rows.engine, source_again(rows, results.design), results.design)
            )
    except R2PipeError as error:
        return [f"The fitted rows cannot be read again. {error}"] * len(positions)


def _sample(results: Results, positions: list[int], scanner: Scanner) -> list[pl.DataFrame | str]:
    design, table, summary = results.design, results.scoring[positions], results.summary[positions]
    k, n = len(design.variables), floats(summary["n_obs"])
    scanner, basis, scale = (
        scanner.for_groups(table),
        read_basis(table, k),
        from_lists(table["scale"], k),
    )

    # The same rows have, in this basis, the same count, and coordinates of unit length that are uncorrelated.
    moments = scanner.moments(np.arange(len(positions)), basis)
    expected = np.eye(k)[:, :, None] * (scale > 0)
    drift = np.abs(moments.products * scale[:, None] * scale[None] - expected).max(axis=(0, 1))
    exact = (scale[-1] > 0) | (
        moments.products[-1, -1] <= moments.weight * from_lists(table["slack"], k)[-1] ** 2
    )
    unchanged = (moments.n == n) & (drift < TOLERANCE) & exact

    df_resid = floats(summary["df_resid"])
    query = Points(
        scale=scale,
        base_leverage=floats(table["base_leverage"]),
        share=1.3 * MOST_POINTS / n,
        notable=NOTABLE_SHARE * floats(summary["max_cooks_d"]) * (n - df_resid) / df_resid,
        axis=(axis_of(design) or [0])[0],
    )
    found = scanner.run(query, basis)
    changed = "This group's rows have changed since the fit, so they are not drawn. Fit again to see them."
    return [found.filter(gid=gid) if same else changed for gid, same in enumerate(unchanged)]


def _curves(results: Results, positions: list[int]) -> Sequence[pl.DataFrame | None]:
    """The prediction and its interval along the fitted range, from the same query that scores new rows."""
    design = results.design
    if (axis := axis_of(design)) is None or axis[1].columns[0] in (key.column for key in design.keys):
        return [None] * len(positions)
    place, term = axis
    table = results.scoring[positions]
    low, high = (table[end].list.get(place).to_numpy() for end in ("low", "high"))
    x = pl.Series("x", np.linspace(low, high, CURVE_POINTS).T.ravel())
    values = x
    if term.kind in ("date", "timestamp"):
        values = (x * SECONDS_PER_DAY * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    elif term.kind == "boolean":
        values = (x := x.round()) > 0
    keys = table[np.repeat(np.arange(table.height), CURVE_POINTS)]
    rows = pl.DataFrame(
        [
            *(keys[f"g{i}"].alias(key.column.name) for i, key in enumerate(design.keys)),
            values.alias(term.columns[0].name),
        ]
    )
    try:
        scored = next(scoring.score_frames(results, [rows], "flag"))
    except R2PipeError:  # The expression takes whole numbers only.
        return [None] * len(positions)
    return list(scored["pred", "pred_low", "pred_high"].with_columns(x).iter_slices(CURVE_POINTS))
