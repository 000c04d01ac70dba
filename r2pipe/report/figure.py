"""One group's plots as a Plotly figure."""

import math
from typing import Any

from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from r2pipe.errors import DataError
from r2pipe.report import cells, drawings, group_plots, method, packing
from r2pipe.report.groups import Groups
from r2pipe.report.panels import LAYOUT, plain
from r2pipe.results import Results

PANELS_PER_ROW = 3
ROW_HEIGHT = 340


def figure_for(results: Results, group: Any) -> Figure:
    groups = Groups(results)
    position = groups.worst_first()[0] if group is None else groups.find(group)
    row, label = groups.wide[position], groups.label(position)
    if reason := row["fit_reason"][0]:
        raise DataError(f"There is nothing to plot: {label or 'the group'} was not fitted ({reason}).")
    drawing = drawings.within(drawings.MOST_BYTES, groups, [position], named=1)
    note, *panels = packing.filled_from([drawings.NOTE, *group_plots.of_rows(groups.design)], drawing)
    panels += packing.filled_from(group_plots.of_estimates(groups, cells.coefficients(groups)), row)
    panels = [panel for panel in panels if panel["needs"] is not None]

    down = max(math.ceil(len(panels) / PANELS_PER_ROW), 1)
    across = max(math.ceil(len(panels) / down), 1)
    figure = make_subplots(down, across, subplot_titles=[plain(panel["title"]) for panel in panels])
    for i, panel in enumerate(panels):
        place = {"row": i // across + 1, "col": i % across + 1}
        for trace in panel["traces"]:
            figure.add_trace(trace, **place)
        figure.update_xaxes(panel["xaxis"], **place).update_yaxes(panel["yaxis"], **place)
    heading = plain(f"{label or method.formula(groups.design)}: {row['verdict'][0]}", 120)
    title = {"text": heading, "subtitle": {"text": plain(note or "", 200)}}
    return figure.update_layout(LAYOUT, title=title, height=ROW_HEIGHT * down + 100, margin={"t": 100})
