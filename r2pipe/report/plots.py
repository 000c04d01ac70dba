"""The plots. Each panel is a function that draws on one Matplotlib axes."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from r2pipe.report.explain import main_terms
from r2pipe.report.points import Drawing, axis_of
from r2pipe.results import Results
from r2pipe.terms.design import Design, Term

Panel = Callable[[Axes], None]

BLUE, AMBER, GREY, INK = "#2563a8", "#c2570c", "#8a94a3", "#1f2933"
PANEL_SIZE = (4.2, 3.0)
MOST_DOTS = 1500
MOST_INTERVALS = 200
_STYLE: dict[Any, Any] = {
    "font.size": 9, "font.family": "sans-serif", "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "svg.fonttype": "none", "text.parse_math": False, "text.usetex": False, "text.color": INK,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY, "axes.labelcolor": INK,
    "axes.titlelocation": "left", "axes.titlesize": 10, "axes.titleweight": "bold", "axes.formatter.limits": (-4, 6),
    "xtick.color": GREY, "ytick.color": GREY, "xtick.labelcolor": INK, "ytick.labelcolor": INK,
}  # fmt: skip


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # The browser draws the text, with its own fonts.
        yield


def as_image(panel: Panel) -> str:
    """The panel as a data URL."""
    with _styled():
        figure = Figure(figsize=PANEL_SIZE)
        panel(figure.add_axes((0.17, 0.16, 0.8, 0.73)))
        figure.savefig(
            svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        # Without pyplot, a notebook does not know how to show a figure.
        self.savefig(png := io.BytesIO(), format="png", dpi=110)
        return png.getvalue()


def as_figure(panels: list[Panel], title: str) -> Figure:
    with _styled():
        figure = _NotebookFigure(
            figsize=(PANEL_SIZE[0] * max(len(panels), 1), PANEL_SIZE[1] + 0.4), layout="constrained"
        )
        figure.suptitle(_plain(title, 200), x=0.01, ha="left", wrap=True)
        for i, panel in enumerate(panels, start=1):
            panel(figure.add_subplot(1, len(panels), i))
    return figure


def _plain(text: str, width: int = 44) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _label(axes: Axes, title: str, x: Term | str, y: str) -> None:
    axes.set(
        title=_plain(title), xlabel=_plain(x if isinstance(x, str) else x.name, 60), ylabel=_plain(y, 36)
    )
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    if isinstance(x, Term) and x.kind in ("date", "timestamp"):
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))


def _dots(axes: Axes, x: pl.Series, y: pl.Series, marked: pl.Series) -> None:
    few = len(x) < 60
    for chosen, color, alpha in (
        (~marked, BLUE, 0.85 if few else 0.4),
        (marked, AMBER, 0.85 if few else 0.7),
    ):
        axes.plot(
            x.filter(chosen),
            y.filter(chosen),
            "o",
            color=color,
            alpha=alpha,
            markersize=4.5 if few else 3,
            markeredgewidth=0,
        )


def group_panels(design: Design, drawing: Drawing) -> dict[str, Panel]:
    """A group's panels, by a description of each."""
    panels: dict[str, Panel] = {}
    points, axis = drawing.points, axis_of(design)
    if axis and drawing.curve is not None:
        panels["The fit and its prediction band"] = partial(
            _fit, design.outcome, axis[1], drawing.curve, points
        )
    if points is None:
        return panels
    fitted = points["y"] - points["residual"]
    if not panels:
        panels["Actual against fitted values"] = partial(_actual, design.outcome, fitted, points)
    panels["Residuals against fitted values"] = partial(
        _residuals, "Residuals by fitted value", f"fitted {design.outcome.name}", fitted, points
    )
    if design.time:
        panels["Residuals against time"] = partial(
            _residuals, "Residuals over time", design.time, points["t"], points
        )
    return panels


def _fit(outcome: Term, term: Term, curve: pl.DataFrame, points: pl.DataFrame | None, axes: Axes) -> None:
    x, pred, low, high = (curve[name].to_numpy() for name in ("x", "pred", "pred_low", "pred_high"))
    axes.fill_between(x, low, high, color=BLUE, alpha=0.13, linewidth=0)
    axes.plot(x, pred, color=INK, linewidth=1.4)
    if points is not None:
        _dots(axes, points["x"], points["y"], points["influential"])
    beyond = 0.12 * (x[-1] - x[0]) or 1
    axes.set_xlim(x[0] - beyond, x[-1] + beyond)
    for end, edge in ((x[0], x[0] - beyond), (x[-1], x[-1] + beyond)):
        axes.axvspan(end, edge, color=GREY, alpha=0.16, linewidth=0)
        axes.text(
            (end + edge) / 2,
            0.5,
            "not fitted here",
            color="#5b6675",
            rotation=90,
            ha="center",
            va="center",
            transform=axes.get_xaxis_transform(),
        )
    _label(axes, "The fit and its prediction band", term, outcome.name)


def _actual(outcome: Term, fitted: pl.Series, points: pl.DataFrame, axes: Axes) -> None:
    ends = fitted.sort()[[0, -1]]
    axes.plot(ends, ends, color=INK, linewidth=1.2)
    _dots(axes, fitted, points["y"], points["influential"])
    _label(axes, "Actual against fitted", f"fitted {outcome.name}", outcome.name)


def _residuals(title: str, name: Term | str, x: pl.Series, points: pl.DataFrame, axes: Axes) -> None:
    axes.axhline(0, color=INK, linewidth=0.8)
    _dots(axes, x, points["residual"], points["influential"])
    _label(axes, title, name, "residual")


def overview_panels(results: Results) -> dict[str, Panel]:
    """Panels across groups, by a caption for each."""
    panels: dict[str, Panel] = {}
    design, summary = results.design, results.summary
    measure = "holdout_r2" if summary["holdout_r2"].count() else "loo_r2"
    if (scored := summary.drop_nulls(measure)).height:
        sampled = f" A sample of {MOST_DOTS:,} of {scored.height:,} groups." * (scored.height > MOST_DOTS)
        caption = (
            f"A group far below the line predicts worse than its R² suggests. Amber has a warning.{sampled}"
        )
        panels[caption] = partial(
            _out_of_sample, scored.sample(min(MOST_DOTS, scored.height), seed=0), measure
        )
    for term in main_terms(design):
        rows = results.coefficients.filter(term=term.name).drop_nulls("estimate").sort("estimate")
        if rows.height:
            thinned = f" {MOST_INTERVALS} of {rows.height:,} are drawn, evenly by rank." * (
                rows.height > MOST_INTERVALS
            )
            caption = (
                f"The coefficient of {term.name} in each group, with its interval. Grey spans zero.{thinned}"
            )
            panels[caption] = partial(_intervals, term, rows)
    return panels


def _out_of_sample(summary: pl.DataFrame, measure: str, axes: Axes) -> None:
    floor = -1.0 if (summary[measure] < -0.2).any() else -0.2
    axes.plot([0, 1], [0, 1], color=INK, linewidth=0.8)
    axes.axhline(0, color=GREY, linewidth=0.5)
    _dots(axes, summary["r2"], summary[measure].clip(floor), summary["n_warnings"] > 0)
    name = "holdout R²" if measure == "holdout_r2" else "leave-one-out R²"
    _label(
        axes,
        "In sample against out of sample",
        "R²",
        name + f" (cut off at {floor:g})" * (summary[measure] < floor).any(),
    )
    axes.set(
        xlim=(-0.03, 1.03),
        ylim=(floor - 0.06, 1.06),
        yticks=[tick for tick in (-1, -0.5, 0, 0.5, 1) if tick >= floor],
    )


def _intervals(term: Term, rows: pl.DataFrame, axes: Axes) -> None:
    ranks = np.unique(np.linspace(0, rows.height - 1, MOST_INTERVALS).round().astype(int))
    estimate, low, high = (rows[name].to_numpy()[ranks] for name in ("estimate", "conf_low", "conf_high"))
    colors = np.where((low < 0) & (high > 0), GREY, BLUE).tolist()
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.vlines(ranks + 1, low, high, colors=colors, alpha=0.55, linewidth=1 if len(ranks) > 40 else 2)
    axes.plot(
        ranks + 1, estimate, "o", color=INK, markersize=1.6 if len(ranks) > 40 else 4, markeredgewidth=0
    )
    _label(axes, term.name, "groups, ranked by estimate", "coefficient")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    # A few wild groups must not flatten the rest.
    bottom, top = np.nanquantile(np.fmin(low, estimate), 0.03), np.nanquantile(np.fmax(high, estimate), 0.97)
    if len(ranks) > 40 and top > bottom:
        axes.set_ylim(bottom - 0.25 * (top - bottom), top + 0.25 * (top - bottom))
