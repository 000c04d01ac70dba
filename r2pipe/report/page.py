"""The report: one HTML file that needs no network, and stays small however many groups there are."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from polars import col

from r2pipe import progress
from r2pipe.errors import DataError
from r2pipe.report import explain, plots
from r2pipe.report.groups import Groups
from r2pipe.report.notebook import templates
from r2pipe.report.points import Drawing, drawings
from r2pipe.report.wording import number
from r2pipe.results import Results
from r2pipe.writing import replacing

DETAILED_GROUPS = 12
# With the plots, this keeps the page under 10 MB.
TABLE_BYTES = 7_000_000


def figure_for(results: Results, group: Any) -> Figure:
    groups = Groups(results)
    position = groups.worst_first()[0] if group is None else groups.find(group)
    one = groups.at(position)
    if (drawing := drawings(results, [position]).get(position)) is None:
        raise DataError(
            f"There is nothing to plot: {one.label or 'the group'} was not fitted "
            f"({one.summary['fit_reason']})."
        )
    title = " ".join(
        filter(
            None,
            [f"{one.label or explain.formula(results.design)}: R² {one.summary['r2']:.3f}.", drawing.missing],
        )
    )
    return plots.as_figure(list(plots.group_panels(results.design, drawing).values()), title)


def write_page(results: Results, path: Path, named: Iterable[Any]) -> None:
    groups = Groups(results)
    order = groups.worst_first()
    chosen = [groups.find(group) for group in ([named] if isinstance(named, str | Mapping) else named)]
    detailed = list(dict.fromkeys([*chosen, *order[:DETAILED_GROUPS]]))
    progress.announce("Sampling the rows")
    drawn = drawings(results, detailed)
    progress.announce("Drawing")
    summary, many = results.summary, results.summary.height > 1
    overview = explain.overview(results, groups)
    table, listed = _table(results, groups, list(dict.fromkeys([*chosen, *order])), len(detailed))
    page = templates.get_template("report.html").render(
        title=explain.title(results.design),
        results=results,
        n_groups=summary.height,
        n_rows=summary["n_obs"].sum(),
        n_dropped=summary["n_dropped"].sum(),
        n_warned=groups.findings.filter(severity="warning")["r2pipe_group"].n_unique(),
        statuses=groups.per_status(),
        codes=groups.per_finding(),
        overview={
            name: text for name, text in overview.items() if name not in ("Findings", "Look at these first")
        },
        figures={caption: plots.as_image(panel) for caption, panel in plots.overview_panels(results).items()}
        if many
        else {},
        table=table,
        n_listed=listed,
        details=[_detail(results, groups, position, drawn.get(position)) for position in detailed],
        number=number,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _detail(results: Results, groups: Groups, position: int, drawing: Drawing | None) -> dict[str, Any]:
    group = groups.at(position)
    panels = plots.group_panels(results.design, drawing) if drawing else {}
    sections = explain.sections(results.design, group)
    return {
        "position": position,
        "group": group,
        "sections": {name: sentences for name, sentences in sections.items() if name != "Findings"},
        "figures": {description: plots.as_image(panel) for description, panel in panels.items()},
        "missing": drawing and drawing.missing,
        "n_points": None if drawing is None or drawing.points is None else drawing.points.height,
    }


def _table(results: Results, groups: Groups, order: list[int], detailed: int) -> tuple[dict[str, Any], int]:
    """The table's columns for the page's script, as far down the order as the page has room."""
    summary = results.summary
    notes = (
        groups.findings.filter(severity="warning")
        .group_by("r2pipe_group")
        .agg(note=col("code").unique(maintain_order=True).str.join(" "))
    )
    keys = groups.texts()
    rows = (
        summary.select("fit_status", "n_obs", "slope", "r2", unseen=pl.coalesce("holdout_r2", "loo_r2"))
        .with_columns(label=pl.concat_str(keys, separator=", ") if keys else pl.lit("all rows"))
        .with_row_index("r2pipe_group")
        .join(notes, on="r2pipe_group", how="left", maintain_order="left")[order]
        .with_columns(
            col("r2", "unseen").round(3),
            col("slope").round_sig_figs(4),
            note=pl.coalesce("note", col("fit_status").replace("ok", "")),
        )
    )
    # Escaping for a script turns each of these into six characters. The numbers take about 40 more.
    size = col("label").str.len_bytes() + 5 * col("label").str.count_matches(r"""[<>&'"\\[:cntrl:]]""") + 40
    rows = rows.filter(size.cum_sum() <= TABLE_BYTES)
    distinct = rows["note"].unique(maintain_order=True)
    columns = {
        **{name: rows[name].to_list() for name in ("label", "n_obs", "slope", "r2", "unseen")},
        "note": rows["note"].cast(pl.Enum(distinct)).to_physical().to_list(),
        "notes": distinct.to_list(),
        "details": order[:detailed],
    }
    return columns, rows.height
