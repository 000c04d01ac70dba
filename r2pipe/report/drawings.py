"""What a group's plots read besides its wide row: a sample of its rows, its fitted line and its windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from polars import col

from r2pipe.columns import TEMPORAL
from r2pipe.errors import R2PipeError
from r2pipe.estimate.arrays import Floats
from r2pipe.guard.scoring import Scorer
from r2pipe.keys import key_aliases
from r2pipe.passes import points
from r2pipe.passes.scanner import Scanner
from r2pipe.report.allowed import moment
from r2pipe.report.curves import single_terms
from r2pipe.report.groups import Groups, column_of, judged_terms
from r2pipe.report.wording import counted, decimals_for, joined, only_if, say, thousands
from r2pipe.settings import Resources
from r2pipe.sources import open_rows
from r2pipe.store.location import as_fitted, hides_secrets
from r2pipe.terms import binding
from r2pipe.terms.design import Design, Term
from r2pipe.terms.prepare import source_again
from r2pipe.units import SECONDS_PER_DAY

# More points than this hide each other, and fewer than that show no shape.
MOST_POINTS, FEWEST_POINTS = 2000, 30
MOST_PLOTTED_TERMS = 3
MOST_WINDOWS = 120
# Compressed, a plotted number takes about this many bytes. A point has five numbers, and a knot or window four.
NUMBER_BYTES = 2.8
# Beyond this, the report would fit but be slow to write.
MOST_BYTES = 4_000_000
BRIEF_WAIT = Resources(lock_timeout=5)
WINDOW_COLUMNS = ("window end", "window estimate", "window low", "window high")
CHANGED = "This group's rows have changed since the fit, so they are not drawn. Fit again to see them."

_N_POINTS = col("residual").list.len()
_SAMPLED = say(
    "The plots show a sample of {}, out of {}.", counted(_N_POINTS, "row"), thousands(col("n_obs"))
)
NOTE = pl.coalesce("missing", joined(only_if(_N_POINTS.lt(col("n_obs")), _SAMPLED)))


@dataclass(frozen=True)
class View:
    """What the main plot has along its bottom.

    "curve" is the one column behind every term. "adjusted" is the first term, with the part that the other
    terms account for taken out of each row. "fitted" is the fitted value.
    """

    kind: Literal["curve", "adjusted", "fitted"]
    term: Term | None = None
    axis: int = 0


def view_of(design: Design) -> View:
    columns = {column for term in design.predictors for column in term.columns}
    by_itself = not (design.absorb or design.categories or any(term.lags for term in design.variables))
    if by_itself and not columns & {key.column for key in design.keys}:
        for axis, (role, term) in enumerate(design.ranged):
            if role in ("predictor", "input") and term.form == "column" and {*term.columns} == columns:
                return View("curve", term, axis)
    if design.numeric and design.numeric[0] in single_terms(design):
        return View("adjusted", design.numeric[0])
    return View("fitted")


def plotted_terms(design: Design) -> list[Term]:
    return judged_terms(design)[:MOST_PLOTTED_TERMS]


def within(room: int, groups: Groups, order: Sequence[int], named: int) -> pl.DataFrame:
    """Drawings in about `room` bytes: fewer points each until that fails, and then only the first groups.

    The first `named` groups keep all their points.
    """
    wide, terms = groups.wide[order], plotted_terms(groups.design)
    fitted = (wide["fit_status"] == "ok").to_numpy()
    windows = wide[column_of(terms[0], "n_windows")].fill_null(0).clip(0, MOST_WINDOWS).to_numpy() * len(
        terms
    )
    knots = (33 if len(order) <= 2000 else 9) if view_of(groups.design).kind == "curve" else 1
    for most in np.geomspace(MOST_POINTS, FEWEST_POINTS, 30).round():
        limits = np.where(np.arange(len(order)) < named, MOST_POINTS, most)
        numbers = fitted * (5 * np.minimum(wide["n_obs"].to_numpy(), limits) + 4 * (knots + windows))
        if (fit := int((NUMBER_BYTES * numbers.cumsum() <= min(room, MOST_BYTES)).sum())) == len(order):
            break
    return _drawn(groups, order[: max(fit, 1)], limits[: max(fit, 1)], knots)


def _drawn(groups: Groups, positions: Sequence[int], most: Floats, knots: int) -> pl.DataFrame:
    """A row for each of these groups, with lists for its plots, of `most` points each."""
    design, view = groups.design, view_of(groups.design)
    wide = groups.wide[positions].with_columns(most=pl.Series(most, dtype=pl.Float64))
    fitted = wide.filter(fit_status="ok")
    rows, missing = _rows(groups, fitted, view)
    rows = rows.with_columns(fitted=col("y") - col("residual"))
    if view.kind == "curve":
        line = _curve(groups, fitted, view, knots)
    else:
        rows, line = _straight(rows, fitted, view)
    parts = [
        missing,
        _lists(rows, {"x": view.term, "t": design.time, **dict.fromkeys(("y", "fitted", "residual"))}),
        rows.group_by("position").agg(marked=col("influential").arg_true()),
        _lists(line, {"curve_x": view.term, **dict.fromkeys(("curve_y", "curve_low", "curve_high"))}),
        *(_windows(groups, fitted, term) for term in plotted_terms(design) if design.window),
    ]
    found = wide.select("position", "n_obs")
    for part in parts:
        found = found.join(part, "position", "left", maintain_order="left")
    return found


def _rows(groups: Groups, fitted: pl.DataFrame, view: View) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sampled rows, and for each group that has none, why."""
    results, positions = groups.results, fitted["position"]
    reason = "The rows were fitted from memory or a stream, and are not stored."
    try:
        true = as_fitted(results)
        if (
            fitted.height
            and true.origin
            and not (isinstance(true.origin.source, str) and true.origin.source == "-")
        ):
            with open_rows(true.origin, binding.needs_again(true.design), BRIEF_WAIT) as rows:
                scanner = Scanner(rows.engine, source_again(rows, true.design), true.design)
                most = fitted["most"].to_numpy()
                found, unchanged = points.sample(scanner, results, positions.to_list(), most, view.axis)
            found = found.with_columns(position=positions.gather(found["gid"]))
            return found, fitted.filter(~unchanged).select("position", missing=pl.lit(CHANGED))
    except R2PipeError as error:
        # An error may quote the source or the filter, and the page is made to be sent to others.
        quotes_secrets = hides_secrets(results) and results.location and results.location.unhidden
        reason = "The fitted rows cannot be read again." + ("" if quotes_secrets else f" {error}")
    none = {
        "position": pl.UInt32,
        **dict.fromkeys(("x", "y", "residual", "t"), pl.Float64),
        "influential": pl.Boolean,
    }
    return pl.DataFrame(schema=none), fitted.select("position", missing=pl.lit(reason))


def _straight(rows: pl.DataFrame, fitted: pl.DataFrame, view: View) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of a view other than the curve, and the straight line through them."""
    if view.term is None:
        rows = rows.with_columns(x="fitted", line="fitted")
    else:
        slopes = fitted.select("position", slope=column_of(view.term, "estimate"))
        line = (col("y").mean() + col("slope") * (col("x") - col("x").mean())).over("position")
        rows = rows.join(slopes, "position").with_columns(line=line, y=line + col("residual"))
    ends = (
        rows.drop_nulls("line")
        .sort("x")
        .filter(col("position").is_first_distinct() | col("position").is_last_distinct())
    )
    return rows, ends.select("position", curve_x="x", curve_y="line", curve_low="line", curve_high="line")


def _curve(groups: Groups, fitted: pl.DataFrame, view: View, knots: int) -> pl.DataFrame:
    """The prediction and its interval along the fitted range, from the same query that scores new rows."""
    design, term = groups.design, groups.design.ranged[view.axis][1]
    low, high = (fitted[column_of(term, end)].to_numpy() for end in ("low", "high"))
    # A logarithm bends most at its low end, so the knots lie closer there.
    spaced = np.geomspace if any(each.form == "log" for each in design.numeric) else np.linspace
    x = pl.Series("curve_x", spaced(low, high, knots).T.ravel(), pl.Float64)
    if term.kind in ("integer", "boolean", "date"):
        x = x.round()
    if term.kind in TEMPORAL:
        values = (x * SECONDS_PER_DAY * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    else:
        values = x.cast({"integer": pl.Int64, "boolean": pl.Boolean}.get(term.kind, pl.Float64), strict=False)
    positions = fitted["position"].gather(np.repeat(np.arange(fitted.height), knots))
    keys = zip(key_aliases(len(design.keys)), design.keys, strict=True)
    rows = [groups.results.scoring[alias].gather(positions).alias(key.column.name) for alias, key in keys]
    scored = pl.concat(
        Scorer(groups.results, "flag").frames([pl.DataFrame([*rows, values.alias(term.columns[0].name)])])
    )
    curve = scored.select(positions, x, curve_y="pred", curve_low="pred_low", curve_high="pred_high")
    return curve.drop_nulls("curve_y")


def _windows(groups: Groups, fitted: pl.DataFrame, term: Term) -> pl.DataFrame:
    rows = (
        groups.windows.filter(term=term.name).join(fitted.select("position"), "position").sort("window_end")
    )
    # Of many windows, every few are drawn, counting back from the latest.
    from_last, every = pl.len() - 1 - pl.int_range(pl.len()), (pl.len() - 1) // MOST_WINDOWS + 1
    rows = rows.filter((from_last % every == 0).over("position"))
    end, *numbers = names = [column_of(term, name) for name in WINDOW_COLUMNS]
    values = (as_number(rows["window_end"]), rows["estimate"], rows["conf_low"], rows["conf_high"])
    table = rows.select("position", **dict(zip(names, values, strict=True)))
    return _lists(table, {end: groups.design.time, **dict.fromkeys(numbers)})


def as_number(times: pl.Series) -> pl.Series:
    """Times as the ranges table has them."""
    return (
        times.dt.epoch("ms") / (1000 * SECONDS_PER_DAY)
        if times.dtype.is_temporal()
        else times.cast(pl.Float64)
    )


def on_axis(term: Term | None, values: pl.Expr) -> pl.Expr:
    """Plotly would read a number on an axis of dates in the reader's time zone, so dates are text."""
    return moment(term, values) if term and term.kind in TEMPORAL else values


def _lists(rows: pl.DataFrame, terms: dict[str, Term | None]) -> pl.DataFrame:
    """These columns as a list for each group, to no more digits than a plot of their range can show."""

    def shortened(name: str) -> pl.Expr:
        span = (col(name).max() - col(name).min()).over("position")
        per_unit = 10.0 ** decimals_for(span, 4).clip(0, 300)
        return ((col(name) * per_unit).round() / per_unit).fill_null(col(name))

    shown = {
        name: on_axis(term, col(name)) if term and term.kind in TEMPORAL else shortened(name)
        for name, term in terms.items()
    }
    return rows.select("position", **shown).group_by("position").all()
