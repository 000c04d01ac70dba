"""The parts of a plot, as Plotly's JSON. The page and the notebook both draw these."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from r2pipe.columns import TEMPORAL
from r2pipe.estimate.arrays import Floats
from r2pipe.terms.design import Design, Term

Json = dict[str, Any]

BLUE, AMBER, GREY, INK = "#2563a8", "#c2570c", "#8a94a3", "#1f2933"
LAYOUT: Json = {
    "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "margin": {"l": 24, "r": 16, "t": 8, "b": 44},
    "plot_bgcolor": "white",
    "showlegend": False,
    "dragmode": False,
    "hovermode": "closest",
    "barmode": "stack",
    "bargap": 0.06,
}
WITH_ZERO: Json = {"zeroline": True, "zerolinecolor": INK, "zerolinewidth": 1, "rangemode": "tozero"}
BINS = 30
# A few wild groups must not flatten the rest, so an axis across groups may leave out this share at each end.
TAIL = 0.02


@dataclass(frozen=True)
class Panel:
    """In a group's panel, an expression stands for the group's value. It is drawn unless `needs` is NULL."""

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


def axis(label: str, term: Term | None = None, **more: Any) -> Json:
    """`term` is what the axis measures, in case that is a date."""
    dated = term is not None and term.kind in TEMPORAL
    return {
        "title": {"text": plain(label), "standoff": 8, "font": {"size": 13}},
        "type": "date" if dated else "linear",
        "gridcolor": "#e6e9ee",
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "exponentformat": "SI",
        "minexponent": 5,
        "nticks": 4 if dated else 6,
        "tickangle": 0,
    } | more


def line(x: Any, y: Any, color: str = INK, width: float = 1.6, **more: Any) -> Json:
    style = {"color": color, "width": width}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": style, "hoverinfo": "skip"} | more


def band(x: Any, low: Any, high: Any) -> list[Json]:
    return [
        line(x, low, width=0),
        line(x, high, width=0, fill="tonexty", fillcolor="rgba(37, 99, 168, 0.13)"),
    ]


def dots(x: Any, y: Any, color: str, size: pl.Expr | int = 6, opacity: float = 0.6, **more: Any) -> Json:
    marker = {"color": color, "size": size, "opacity": opacity}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "hoverinfo": "x+y"} | more


def bars(edges: Floats, heights: Floats, color: str, **more: Any) -> Json:
    x, y = ((edges[1:] + edges[:-1]) / 2).tolist(), heights.round(3).tolist()
    return {"type": "bar", "x": x, "y": y, "marker": {"color": color}, "hoverinfo": "skip"} | more


def bulk(values: pl.Series) -> tuple[float, float]:
    """The range of the values, less any that lie far beyond the rest."""
    found = values.drop_nulls().to_numpy()
    if not len(found):
        return 0.0, 1.0
    low, high = np.quantile(found, TAIL, method="lower"), np.quantile(found, 1 - TAIL, method="higher")
    near = found[(found >= low - (high - low) / 2) & (found <= high + (high - low) / 2)]
    # Values that differ only by round-off still need a range that can be cut into bins.
    pad = max(0.02 * np.ptp(near), 1e-9 * np.abs(near).max()) or 1
    return float(near.min() - pad), float(near.max() + pad)


def histogram(values: pl.Series) -> tuple[Floats, Floats]:
    """The counts, and the edges of the bins."""
    counts, edges = np.histogram(values.drop_nulls(), BINS, bulk(values))
    return counts.astype(float), edges


def over_windows(
    design: Design, term: Term, caption: str, values: list[Any], needs: pl.Expr | bool = True
) -> Panel:
    """`values` are the windows' ends, a coefficient for each, and the low and high ends of a band."""
    ends, middle, low, high = values
    traces = [*band(ends, low, high), line(ends, middle, BLUE, mode="lines+markers", hoverinfo="x+y")]
    axes = axis("end of the window", design.time), axis("coefficient", **WITH_ZERO)
    return Panel(f"{term.name} over time", caption, traces, *axes, needs)
