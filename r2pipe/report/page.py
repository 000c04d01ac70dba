"""The report: one HTML file that needs no network, and stays small however many groups there are."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from plotly.offline import get_plotlyjs
from polars import col

from r2pipe import progress
from r2pipe.diagnose.catalog import CATALOG
from r2pipe.errors import R2PipeError
from r2pipe.keys import key_aliases
from r2pipe.report import (
    cells,
    drawings,
    group_plots,
    method,
    one_group,
    overview,
    overview_plots,
    packing,
)
from r2pipe.report.curves import with_slopes
from r2pipe.report.explain import title
from r2pipe.report.groups import VERDICTS, Groups
from r2pipe.report.notebook import templates
from r2pipe.report.panels import LAYOUT
from r2pipe.results import Results
from r2pipe.store.location import run_before
from r2pipe.writing import replacing

MOST_BYTES = 10_000_000
# The notes on what is left out, and the stores' counts, take less than this.
SPARE_BYTES = 2000
# However many groups there are, this much is kept for the rows of the first.
DRAWING_BYTES = 400_000
# Opening a group unpacks a part of about this size, which takes a few hundredths of a second.
UNPACKED_BYTES = 1_500_000
VALUE_BYTES = 7


def write_page(results: Results, path: Path, named: Iterable[Any]) -> None:
    groups = Groups(results, _run_before(results))
    chosen = [groups.find(group) for group in ([named] if isinstance(named, str | Mapping) else named)]
    order = list(dict.fromkeys([*chosen, *groups.worst_first()]))

    progress.announce("Describing the groups")
    findings = [_finding(*each) for each in overview.per_finding(groups)]
    coefficients, listing = cells.coefficients(groups), packing.Columns("a")
    forms = {"listing": listing.refer(cells.listing(groups, coefficients))}
    words, drawing = packing.Columns("b", listing), packing.Columns("c")
    forms["words"] = words.refer(_words(groups, coefficients))
    forms["drawing"] = drawing.refer({"panels": group_plots.of_rows(groups.design), "note": drawings.NOTE})
    render = _frame(groups, findings, forms)
    room = MOST_BYTES - SPARE_BYTES - len(render(dict.fromkeys(forms, packing.Store())).encode())

    key_bytes = sum(text.estimated_size() for text in groups.texts()) / len(order)
    size = _part_size(key_bytes + VALUE_BYTES * (len(listing.expressions) + len(words.expressions)))
    stores = packing.stored(_rows(groups, findings)[order], size, room - DRAWING_BYTES, listing, words)
    room -= sum(store.bytes for store in stores)

    progress.announce("Sampling the rows")
    drawn = drawings.within(room, groups, order[: stores[0].rows], len(chosen))
    # The last part is left out whole if it does not fit, so these are small.
    stores += packing.stored(drawn, _part_size(10 * drawn.estimated_size() / drawn.height), room, drawing)
    with replacing(path) as draft:
        draft.write_text(render(dict(zip(forms, stores, strict=True))), encoding="utf-8", newline="")


def _run_before(results: Results) -> Results | None:
    try:
        return run_before(results, drawings.BRIEF_WAIT)
    except R2PipeError as error:
        logging.getLogger("r2pipe").warning(
            "The report cannot say what changed since the run before. %s", error
        )
        return None


def _part_size(row_bytes: float) -> int:
    return max(int(UNPACKED_BYTES / row_bytes), 1)


def _frame(
    groups: Groups, findings: list[dict[str, Any]], forms: dict[str, Any]
) -> Callable[[dict[str, packing.Store]], str]:
    """All of the page but the groups' values. Returns the function that puts those in."""
    design, wide, many = groups.design, groups.wide, groups.wide.height > 1
    verdicts, statuses = (overview.per_value(groups, column) for column in ("verdict", "fit_status"))
    shown = {
        "title": title(design),
        "settings": method.settings(design),
        "results": groups.results,
        "n_groups": wide.height,
        "n_rows": wide["n_obs"].sum(),
        "n_dropped": wide["n_dropped"].sum(),
        "sections": overview.sections(groups) if many else {},
        "answers": overview.ANSWERS,
        "verdicts": dict.fromkeys(("clear", "unclear", "suspect"), 0) | verdicts,
        "statuses": statuses,
        "no_findings": one_group.no_findings(design),
        "tested": wide["holdout_vs_naive"].count() > 0,
        "naive": method.naive(design),
        "changes": one_group.CHANGES,
        "compared": groups.changes is not None,
        "library": packing.compressed(get_plotlyjs()),
    }
    for_script = {
        "by": design.spec.by,
        "numericKeys": [key.column.kind in ("integer", "number") for key in design.keys],
        "many": many,
        "checked": design.spec.diagnostics,
        "level": f"{100 * design.spec.level:g}%",
        "verdicts": VERDICTS,
        "statuses": overview.STATUS_TITLES,
        "findings": findings,
        "headings": one_group.HEADINGS,
        "layout": LAYOUT,
        "overview": [vars(panel) for panel in overview_plots.across_groups(groups)] if many else [],
        "forms": forms,
    }
    template = templates.get_template("report.html")
    return lambda stores: template.render(
        shown, data=for_script | {name: vars(each) for name, each in stores.items()}
    )


def _finding(code: str, severity: str, n: int) -> dict[str, Any]:
    name = code if severity == "warning" else f"{code}:{severity}"
    return {"name": name, "code": code, "severity": severity, "title": CATALOG[code].title, "n": n}


def _words(groups: Groups, coefficients: dict[str, cells.Coefficient]) -> dict[str, Any]:
    return {
        "sentences": one_group.sentences(groups),
        "findings": {
            "kinds": col("kinds"),
            "messages": col("message"),
            "none": one_group.no_findings(groups.design),
        },
        "coefficients": list(coefficients.values()),
        "panels": group_plots.of_estimates(groups, coefficients),
    }


def _rows(groups: Groups, findings: list[dict[str, Any]]) -> pl.DataFrame:
    """The wide rows, with each group's keys as text, and its findings by their place in `findings`."""
    places = {f"{each['code']} {each['severity']}": i for i, each in enumerate(findings)}
    kind = pl.format("{} {}", "code", "severity").replace_strict(places, default=None, return_dtype=pl.Int32)
    kinds = groups.findings.group_by("position").agg(kinds=kind)
    return (
        with_slopes(groups.design, groups.wide)
        .with_columns(**dict(zip(key_aliases(len(groups.design.keys)), groups.texts(), strict=True)))
        .join(kinds, "position", "left", maintain_order="left")
    )
