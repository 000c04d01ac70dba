"""Every plot, as Plotly's JSON. The page and the notebook both draw these.

In a group's plot, a Polars expression stands for that group's value, and is filled in when it is drawn.
"""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from polars import col

from r2pipe.columns import TEMPORAL
from r2pipe.report import cells, drawings
from r2pipe.report.drawings import plotted_terms
from r2pipe.report.groups import Groups, column_of, of
from r2pipe.report.wording import count
from r2pipe.terms.design import Design, Term

Json = dict[str, Any]

BLUE, AMBER, GREY, INK, FAINT = "#2563a8", "#c2570c", "#8a94a3", "#1f2933", "#e6e9ee"
BAND = "rgba(37, 99, 168, 0.13)"
COLORS = {"clear": BLUE, "unclear": GREY, "suspect": AMBER}
LAYOUT: Json = {
    "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "margin": {"l": 56, "r": 12, "t": 8, "b": 44},
    "plot_bgcolor": "white",
    "showlegend": False,
    "dragmode": False,
    "hovermode": "closest",
    "barmode": "stack",
    "bargap": 0.06,
}
MOST_DOTS = 1500
BINS = 30
# A few wild groups must not flatten the rest, so an axis across groups may leave out this share at each end.
TAIL = 0.02


@dataclass(frozen=True)
class Panel:
    """A group has a panel only if `needs` is not NULL for it."""

    title: str
    caption: str
    traces: list[Json]
    xaxis: Json
    yaxis: Json
    needs: pl.Expr | bool = True


def plain(text: str, width: int = 44) -> str:
    """Users' text for Plotly, which reads tags and TeX in its labels."""
    text = "".join(character if character.isprintable() else " " for character in text)
    short = text if len(text) <= width else f"{text[: width - 1]}…"
    return html.escape(short, quote=False).replace("$", "&#36;")


def _axis(label: Term | str, **more: Any) -> Json:
    dated = isinstance(label, Term) and label.kind in TEMPORAL
    return {
        "title": {"text": plain(label if isinstance(label, str) else label.name), "standoff": 8},
        "type": "date" if dated else "linear",
        "gridcolor": FAINT,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "exponentformat": "SI",
        "minexponent": 5,
        "nticks": 7,
    } | more


_ZERO: Json = {"zeroline": True, "zerolinecolor": INK, "zerolinewidth": 1, "rangemode": "tozero"}


def _line(x: Any, y: Any, color: str = INK, **more: Any) -> Json:
    line = {"color": color, "width": 1.6}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line, "hoverinfo": "skip"} | more


def _band(x: Any, low: Any, high: Any) -> list[Json]:
    edge = {"width": 0}
    return [_line(x, low, line=edge), _line(x, high, line=edge, fill="tonexty", fillcolor=BAND)]


def _dots(x: Any, y: Any, color: str = BLUE, **more: Any) -> Json:
    marker = {"color": color, "size": 6, "opacity": 0.6}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "hoverinfo": "x+y"} | more


def of_rows(design: Design) -> list[Panel]:
    """A group's plots that read its drawing."""
    x, y, residual, curve, marked = col("x"), col("y"), col("residual"), col("curve_x"), col("marked")
    outcome, view = design.outcome.name, drawings.view_of(design)

    def rows(x: pl.Expr, y: pl.Expr) -> Json:
        amber = {"marker": {"color": AMBER, "opacity": 0.9, "size": 8}}
        return _dots(x, y, selectedpoints=marked, selected=amber, unselected={"marker": {"opacity": 0.6}})

    title, caption = {
        "curve": ("The fit", "The line and its prediction band end where the fitted rows do."),
        "adjusted": ("The fit", "Each row is adjusted to the group's usual values of everything else."),
        "fitted": ("Actual against fitted", "Rows on the line are fitted exactly."),
    }[view.kind]
    fit = [*_band(curve, col("curve_low"), col("curve_high")), _line(curve, col("curve_y")), rows(x, y)]
    y_axis = _axis(outcome + ", adjusted" * (view.kind == "adjusted"))
    errors, fitted = _axis("residual", **_ZERO), _axis(f"fitted {outcome}")
    panels = [
        Panel(
            title,
            f"{caption} Amber rows have the most influence.",
            fit,
            _axis(view.term) if view.term else fitted,
            y_axis,
            curve,
        ),
        Panel(
            "Residuals by fitted value",
            "A sound fit leaves no bend and no fan.",
            [rows(col("fitted"), residual)],
            fitted,
            errors,
            residual,
        ),
    ]
    if design.time:
        caption = "A sound fit leaves no trend and no long runs."
        panels.append(
            Panel(
                "Residuals over time",
                caption,
                [rows(col("t"), residual)],
                _axis(design.time),
                errors,
                residual,
            )
        )
    for term in plotted_terms(design) if design.window else ():
        ends, estimate, low, high = (of(term, name) for name in drawings.WINDOW_COLUMNS)
        traces = [*_band(ends, low, high), _line(ends, estimate, BLUE, mode="lines+markers", hoverinfo="x+y")]
        panels.append(
            _over_windows(design, term, "Each window's coefficient, with its interval.", traces, ends)
        )
    return panels


def _over_windows(
    design: Design, term: Term, caption: str, traces: list[Json], needs: pl.Expr | bool
) -> Panel:
    time = _axis(design.time or "", title={"text": "end of the window", "standoff": 8})
    return Panel(f"{term.name} over time", caption, traces, time, _axis("coefficient", **_ZERO), needs)


def of_estimates(groups: Groups, coefficients: dict[str, cells.Coefficient]) -> list[Panel]:
    """A group's plots that need none of its rows: each estimate, over those of all the groups."""
    panels, many = [], groups.wide.height > 1
    for term in plotted_terms(groups.design):
        own = coefficients[term.name]
        counts, bars, _ = _histogram(groups.wide[column_of(term, "estimate")])
        top = max(counts.max(), 1)
        traces = [bars | {"y": (counts / top).round(3).tolist(), "marker": {"color": "#d3d8df"}}] * many
        traces += [_line([own.low, own.high], [1.25, 1.25], line={"color": BLUE, "width": 3})]
        traces += [_mark(own.estimate, 1.25, "this group" if many else "estimate", BLUE)]
        traces += [] if own.own is None else [_mark(own.own, 0.8, "its own rows", INK)]
        if own.before is not None:
            traces.append(_mark(own.before, 0.4, "the run before", AMBER))
        caption = "The estimate and its interval." + " Grey bars count all the groups' estimates." * many
        height = _axis("", visible=False, range=[0 if many else 0.8, 1.6])
        title = f"{term.name}{', among all groups' * many}"
        panels.append(Panel(title, caption, traces, _axis("coefficient", **_ZERO), height, own.estimate))
    return panels


def _mark(x: pl.Expr, height: float, label: str, color: str) -> Json:
    marker = {"color": color, "size": 10}
    return _dots(
        [x],
        [height],
        mode="markers+text",
        marker=marker,
        text=[label],
        textposition="top center",
        hoverinfo="x",
        cliponaxis=False,
    )


def _bulk(values: pl.Series) -> tuple[float, float]:
    """The range of the values, less any that lie far beyond the rest."""
    found = values.drop_nulls().to_numpy()
    if not len(found):
        return 0.0, 1.0
    low, high = np.quantile(found, [TAIL, 1 - TAIL])
    near = found[(found >= low - (high - low) / 2) & (found <= high + (high - low) / 2)]
    pad = 0.02 * (near.max() - near.min()) or 0.05 * abs(near.max()) or 1
    return float(near.min() - pad), float(near.max() + pad)


def _histogram(values: pl.Series) -> tuple[np.ndarray, Json, np.ndarray]:
    """The counts, a trace of bars that lacks only its heights, and the bins' edges."""
    counts, edges = np.histogram(values.drop_nulls(), BINS, _bulk(values))
    return counts, {"type": "bar", "x": ((edges[1:] + edges[:-1]) / 2).tolist(), "hoverinfo": "skip"}, edges


def across_groups(groups: Groups) -> list[Panel]:
    design, wide = groups.design, groups.wide
    panels = []
    for term in plotted_terms(design):
        estimate = column_of(term, "estimate")
        if not wide[estimate].count():
            continue
        panels.append(_estimates(wide, term))
        if design.window and wide[column_of(term, "latest")].count():
            panels.append(_median_over_windows(groups, term))
        if design.pool_keys is not None:
            caption = (
                "Pooling draws a group from the line toward the middle, as far as its own evidence is weak."
            )
            panels += _against(
                groups,
                f"{term.name}: own against pooled",
                caption,
                {"own": column_of(term, "own_estimate"), "pooled": estimate},
            )
        if groups.changes is not None:
            caption = "Groups whose coefficient moved by more than its errors allow. On the line it would be unchanged."
            panels += _against(
                groups,
                f"{term.name}: since the run before",
                caption,
                {"before": column_of(term, "estimate_before"), "now": estimate},
            )
    # One plot never mixes the two kinds of out-of-sample R².
    name, measure = (
        ("holdout R²", "holdout_r2") if wide["holdout_r2"].count() else ("leave-one-out R²", "loo_r2")
    )
    caption = "A group far below the line predicts worse than its R² suggests. One below -1 is drawn at -1."
    return panels + _against(
        groups, "In sample against out of sample", caption, {"R²": "r2", name: measure}, floor=-1
    )


def _estimates(wide: pl.DataFrame, term: Term) -> Panel:
    estimates = wide[column_of(term, "estimate")]
    counts, bars, edges = _histogram(estimates)
    traces = [
        bars
        | {
            "y": np.histogram(estimates.filter(wide[column_of(term, "verdict")] == verdict), edges)[
                0
            ].tolist()
        }
        | {"name": verdict, "marker": {"color": color}, "hoverinfo": "y+name"}
        for verdict, color in COLORS.items()
    ]
    beyond = estimates.count() - int(counts.sum())
    caption = f"The coefficients of {count(estimates.count(), 'group')}. Blue is clear, grey unclear, amber suspect."
    caption += f" Not drawn: {beyond:,} far beyond the rest." * bool(beyond)
    whole = {"dtick": 1} if counts.max() < 6 else {}
    return Panel(
        f"{term.name} across groups", caption, traces, _axis("coefficient", **_ZERO), _axis("groups", **whole)
    )


def _median_over_windows(groups: Groups, term: Term) -> Panel:
    estimate, rows = col("estimate"), groups.windows.filter(term=term.name)
    # Groups' windows can end at different times, so nearby ends are taken together.
    part = (col("end").rank("dense") - 1) * (2 * BINS) // col("end").n_unique()
    medians = (
        rows.with_columns(end=drawings.as_number(rows["window_end"]))
        .group_by(part.alias("part"))
        .agg(
            col("end").max(),
            low=estimate.quantile(0.25),
            median=estimate.median(),
            high=estimate.quantile(0.75),
        )
        .sort("end")
        .select(drawings.on_axis(groups.design.time, col("end")), "low", "median", "high")
    )
    ends, low, median, high = (column.to_list() for column in medians)
    traces = [*_band(ends, low, high), _line(ends, median, BLUE, mode="lines+markers", hoverinfo="x+y")]
    return _over_windows(
        groups.design, term, "The median over groups. The band holds their middle half.", traces, True
    )


def _against(
    groups: Groups, title: str, caption: str, axes: dict[str, str], floor: float | None = None
) -> list[Panel]:
    """One dot a group, with the line on which the two values are equal. No panel if no group has both."""
    (x_name, x), (y_name, y) = axes.items()
    rows = groups.wide.select("position", "verdict", x=col(x), y=col(y).clip(floor)).drop_nulls()
    if rows.is_empty():
        return []
    caption += f" A sample of {MOST_DOTS:,} of {rows.height:,} groups." * (rows.height > MOST_DOTS)
    rows = rows.sample(min(MOST_DOTS, rows.height), seed=0).with_columns(col("x", "y").round_sig_figs(5))
    traces = [_line(ends := rows["x"].sort()[[0, -1]].to_list(), ends, GREY)]
    for verdict, color in COLORS.items():
        chosen = rows.filter(verdict=verdict)
        names = [plain(groups.label(position), 60) for position in chosen["position"]]
        traces.append(
            _dots(chosen["x"].to_list(), chosen["y"].to_list(), color, text=names, hoverinfo="text+x+y")
        )
    return [Panel(title, caption, traces, _axis(x_name), _axis(y_name))]
