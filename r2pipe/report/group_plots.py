"""Every plot of one group."""

import polars as pl
from polars import col

from r2pipe.report import panels
from r2pipe.report.cells import Coefficient
from r2pipe.report.drawings import WINDOW_COLUMNS, plotted_terms, view_of
from r2pipe.report.groups import Groups, column_of, of
from r2pipe.report.panels import AMBER, BLUE, INK, WITH_ZERO, Json, Panel, axis
from r2pipe.terms.design import Design

# With more points than this, they are drawn smaller.
CROWD = 200
_VIEWS = {
    "curve": ("The fit", "The line and its prediction band end where the fitted range does."),
    "adjusted": ("The fit", "Each row is adjusted to the group's usual values of everything else."),
    "fitted": ("Actual against fitted", "A row on the line is fitted exactly."),
}


def of_rows(design: Design) -> list[Panel]:
    """The plots that read a group's drawing. The first is the main one."""
    outcome, view = design.outcome, view_of(design)
    residual, curve, marked = col("residual"), col("curve_x"), col("marked")
    size = pl.when(residual.list.len() > CROWD).then(4).otherwise(7)

    def rows(x: pl.Expr, y: pl.Expr) -> Json:
        amber, rest = {"color": AMBER, "opacity": 0.9, "size": 8}, {"opacity": 0.6}
        return panels.dots(
            x, y, BLUE, size, selectedpoints=marked, selected={"marker": amber}, unselected={"marker": rest}
        )

    title, caption = _VIEWS[view.kind]
    fitted, errors = axis(f"fitted {outcome.name}"), axis("residual", **WITH_ZERO)
    line = [*panels.band(curve, col("curve_low"), col("curve_high")), panels.line(curve, col("curve_y"))]
    found = [
        Panel(
            title,
            f"{caption} Amber rows have the most influence.",
            [*line, rows(col("x"), col("y"))],
            axis(view.term.name, view.term) if view.term else fitted,
            axis(outcome.name + ", adjusted" * (view.kind == "adjusted")),
            needs=curve,
        ),
        Panel(
            "Residuals by fitted value",
            "A sound fit leaves no bend and no fan.",
            [rows(col("fitted"), residual)],
            fitted,
            errors,
            needs=residual,
        ),
    ]
    if design.time:
        caption, time = "A sound fit leaves no trend and no long runs.", axis(design.time.name, design.time)
        found.append(
            Panel("Residuals over time", caption, [rows(col("t"), residual)], time, errors, residual)
        )
    for term in plotted_terms(design) if design.window else ():
        values = [of(term, name) for name in WINDOW_COLUMNS]
        caption = "Each window's coefficient, with its interval."
        found.append(panels.over_windows(design, term, caption, values, needs=values[0]))
    return found


def of_estimates(groups: Groups, coefficients: dict[str, Coefficient]) -> list[Panel]:
    """The plots that need none of a group's rows: each estimate, above a histogram of all the groups'."""
    found, many = [], groups.wide.height > 1
    for term in plotted_terms(groups.design):
        numbers = coefficients[term.name]
        counts, edges = panels.histogram(groups.wide[column_of(term, "estimate")])
        marks = [
            (numbers.before, "the run before", AMBER),
            (numbers.own, "its own rows", INK),
            (numbers.estimate, "this group" if many else "estimate", BLUE),
        ]
        shown = [(x, label, color) for x, label, color in marks if x is not None]
        # The bars take the lowest two units of height, and each mark one above them.
        traces = [panels.bars(edges, 1.7 * counts / max(counts.max(), 1), "#d3d8df")] * many
        top = len(shown) + 1
        traces.append(panels.line([numbers.low, numbers.high], [top, top], BLUE, width=3))
        traces += [_mark(x, height, label, color) for height, (x, label, color) in enumerate(shown, start=2)]
        found.append(
            Panel(
                term.name + ", among all groups" * many,
                "The estimate and its interval." + " Grey bars count all the groups' estimates." * many,
                traces,
                axis("coefficient", **WITH_ZERO),
                axis("", visible=False, range=[0 if many else 1, top + 0.8]),
                needs=numbers.estimate,
            )
        )
    return found


def _mark(x: pl.Expr, height: int, label: str, color: str) -> Json:
    labelled = {"mode": "markers+text", "text": [label], "textposition": "top center", "cliponaxis": False}
    return panels.dots([x], [height], color, size=10, opacity=1) | labelled | {"hoverinfo": "x"}
