"""Every plot across a model's groups."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.report import panels
from r2pipe.report.drawings import as_number, on_axis, plotted_terms
from r2pipe.report.groups import Groups, column_of, of
from r2pipe.report.panels import AMBER, BLUE, GREY, WITH_ZERO, Panel, axis
from r2pipe.report.wording import count
from r2pipe.terms.design import Term

COLORS = {"clear": BLUE, "unclear": GREY, "suspect": AMBER}
MOST_DOTS = 1500
MOST_TIMES = 60


def across_groups(groups: Groups) -> list[Panel]:
    found = [panel for term in plotted_terms(groups.design) for panel in _of_term(groups, term)]
    # One plot never mixes the two kinds of out-of-sample R².
    held_out = groups.wide["holdout_r2"].count() > 0
    name, measure = ("holdout R²", "holdout_r2") if held_out else ("leave-one-out R²", "loo_r2")
    caption = "A group far below the line predicts worse than its R² suggests. One below -1 is drawn at -1."
    axes = {"R²": col("r2").clip(-1), name: col(measure).clip(-1)}
    return found + _against(groups, "In sample against out of sample", caption, axes, col("verdict"))


def _of_term(groups: Groups, term: Term) -> list[Panel]:
    wide, estimate, verdict = groups.wide, of(term, "estimate"), of(term, "verdict")
    if not wide[column_of(term, "estimate")].count():
        return []
    found = [_estimates(wide, term)]
    if wide[column_of(term, "latest")].count():
        found.append(_median_over_windows(groups, term))
    caption = "Pooling draws a group from the line toward its pool, as far as its own evidence is weak."
    axes = {"own": of(term, "own_estimate"), "pooled": estimate}
    found += _against(groups, f"{term.name}: own against pooled", caption, axes, verdict)
    if groups.changes is not None:
        axes = {"the run before": of(term, "before"), "now": estimate}
        found += _against(
            groups, f"{term.name}: since the run before", "On the line is unchanged.", axes, verdict
        )
    return found


def _not_drawn(n: int) -> str:
    return f" Not drawn: {n:,} far beyond the rest." * bool(n)


def _estimates(wide: pl.DataFrame, term: Term) -> Panel:
    estimates, verdicts = (wide[column_of(term, name)] for name in ("estimate", "verdict"))
    counts, edges = panels.histogram(estimates)
    traces = []
    for verdict, color in COLORS.items():
        heights = np.histogram(estimates.filter(verdicts == verdict), edges)[0]
        traces.append(panels.bars(edges, heights, color, name=verdict, hoverinfo="y+name"))
    caption = f"{count(estimates.count(), 'group')}. Blue is clear, grey unclear and amber suspect."
    return Panel(
        f"{term.name} across groups",
        caption + _not_drawn(estimates.count() - int(counts.sum())),
        traces,
        axis("coefficient", **WITH_ZERO),
        axis("groups", dtick=1) if counts.max() < 6 else axis("groups"),
    )


def _median_over_windows(groups: Groups, term: Term) -> Panel:
    rows, end = groups.windows.filter(term=term.name), col("window_end")
    quartiles = {str(share): col("estimate").quantile(share, "linear") for share in (0.5, 0.25, 0.75)}
    # Groups' windows can end at different times, so nearby ends are taken together.
    near = (end.rank("dense").cast(pl.Int64) - 1) * MOST_TIMES // end.n_unique()
    medians = (
        rows.with_columns(as_number(rows["window_end"]))
        .group_by(near=near)
        .agg(end.max(), **quartiles)
        .sort(end)
        .select(on_axis(groups.design.time, end), *quartiles)
    )
    caption = "The median over groups. The band holds their middle half."
    return panels.over_windows(groups.design, term, caption, [column.to_list() for column in medians])


def _against(
    groups: Groups, title: str, caption: str, axes: dict[str, pl.Expr], verdict: pl.Expr
) -> list[Panel]:
    """A dot for each group that has both values, and the line on which they are equal. No dots, no panel."""
    (x_name, x), (y_name, y) = axes.items()
    every = groups.wide.select("position", verdict=verdict, x=x, y=y).drop_nulls()
    if every.is_empty():
        return []
    rows = every.filter(col(name).is_between(*panels.bulk(every[name])) for name in "xy")
    caption += _not_drawn(every.height - rows.height)
    caption += f" A sample of {MOST_DOTS:,} of {rows.height:,} groups." * (rows.height > MOST_DOTS)
    rows = rows.sample(min(MOST_DOTS, rows.height), seed=0).with_columns(col("x", "y").round_sig_figs(5))
    ends = rows["x"].sort()[[0, -1]].to_list()
    traces = [panels.line(ends, ends, GREY)]
    for name, color in COLORS.items():
        positions, _, *values = (column.to_list() for column in rows.filter(verdict=name))
        labels = [panels.plain(groups.label(position), 60) for position in positions]
        traces.append(panels.dots(values[0], values[1], color, text=labels, hoverinfo="text+x+y"))
    return [Panel(title, caption, traces, axis(x_name), axis(y_name))]
