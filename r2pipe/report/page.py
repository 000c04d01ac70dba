"""The report: one HTML file that needs no network, and stays small however many groups there are."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from plotly.offline import get_plotlyjs
from polars import col

from r2pipe import progress
from r2pipe.diagnose.catalog import CATALOG
from r2pipe.keys import key_aliases
from r2pipe.report import cells, drawings, effects, method, one_group, overview, packing, plots
from r2pipe.report.explain import title
from r2pipe.report.figure import figure_for as figure_for
from r2pipe.report.groups import VERDICTS, Groups
from r2pipe.report.notebook import templates
from r2pipe.results import Results
from r2pipe.writing import replacing

MOST_BYTES = 10_000_000
# The overview, the page's own code and the forms take well under this.
FRAME_BYTES = 600_000
# However many groups there are, this much is kept for the rows of the first.
DRAWING_BYTES = 400_000
# Opening a group unpacks one part, which should take a few hundredths of a second.
VALUES_PER_PART = 300_000
MOST_GROUPS_PER_PART = 4000


def write_page(results: Results, path: Path, named: Iterable[Any], before: Results | None = None) -> None:
    groups = Groups(results, before)
    design, wide = groups.design, groups.wide
    chosen = [groups.find(group) for group in ([named] if isinstance(named, str | Mapping) else named)]
    order = list(dict.fromkeys([*chosen, *groups.worst_first()]))
    findings = [_finding(*each) for each in overview.per_finding(groups)]
    library = packing.compressed(get_plotlyjs())
    room = MOST_BYTES - FRAME_BYTES - len(library)

    progress.announce("Describing the groups")
    listing = packing.Columns("a")
    coefficients = cells.coefficients(groups)
    forms = {"listing": listing.refer(cells.listing(groups, coefficients))}
    words = packing.Columns("b", listing)
    forms["words"] = words.refer(_words(groups, coefficients))
    size = min(VALUES_PER_PART // (len(listing.expressions) + len(words.expressions)), MOST_GROUPS_PER_PART)
    parts = list(packing.within(room - DRAWING_BYTES, _rows(groups, findings)[order], size, [listing, words]))
    order = order[: size * len(parts)]
    room -= sum(len(part) + 3 for pair in parts for part in pair)

    progress.announce("Sampling the rows")
    drawn = packing.Columns("c")
    forms["drawing"] = drawn.refer({"panels": plots.of_rows(design), "note": drawings.NOTE})
    rows = drawings.within(room, groups, order, len(chosen))
    points = max(rows["x"].list.len().fill_null(0).sum(), 1)
    drawn_size = min(max(VALUES_PER_PART * rows.height // (10 * int(points)), 1), MOST_GROUPS_PER_PART // 10)
    drawn_parts = [part for (part,) in packing.within(room, rows, drawn_size, [drawn])]

    many = wide.height > 1
    page = templates.get_template("report.html").render(
        title=title(design),
        settings=method.settings(design),
        results=results,
        n_groups=wide.height,
        n_rows=wide["n_obs"].sum(),
        n_dropped=wide["n_dropped"].sum(),
        n_listed=len(order),
        n_drawn=(n_drawn := min(drawn_size * len(drawn_parts), rows.height)),
        sections=overview.sections(groups) if many else {},
        answers=overview.ANSWERS,
        verdicts={
            name: n for name in reversed(VERDICTS) if (n := overview.per_value(groups, "verdict").get(name))
        },
        statuses={
            name: (overview.STATUS_TITLES[name], n)
            for name, n in overview.per_value(groups, "fit_status").items()
        },
        findings=findings,
        no_findings=one_group.no_findings(design),
        compared=groups.changes is not None,
        library=library,
        data={
            "by": list(design.spec.by),
            "numericKeys": [key.column.kind in ("integer", "number") for key in design.keys],
            "many": many,
            "checked": design.spec.diagnostics,
            "level": f"{100 * design.spec.level:g}%",
            "verdicts": VERDICTS,
            "statuses": overview.STATUS_TITLES,
            "findings": findings,
            "headings": one_group.HEADINGS,
            "layout": plots.LAYOUT,
            "overview": packing.filled(plots.across_groups(groups) if many else [], str),
            "forms": forms,
            "listing": {"size": size, "rows": len(order), "parts": [part for part, _ in parts]},
            "words": {"size": size, "rows": len(order), "parts": [part for _, part in parts]},
            "drawing": {"size": drawn_size, "rows": n_drawn, "parts": drawn_parts},
        },
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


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
        "panels": plots.of_estimates(groups, coefficients),
    }


def _rows(groups: Groups, findings: list[dict[str, Any]]) -> pl.DataFrame:
    """The wide rows, with each group's keys as text, and its findings by their place in `findings`."""
    places = {f"{each['code']} {each['severity']}": i for i, each in enumerate(findings)}
    kind = pl.format("{} {}", "code", "severity").replace_strict(places, default=None, return_dtype=pl.Int32)
    kinds = groups.findings.group_by("position").agg(kinds=kind)
    return (
        effects.with_slopes(groups.design, groups.wide)
        .with_columns(**dict(zip(key_aliases(len(groups.design.keys)), groups.texts(), strict=True)))
        .join(kinds, "position", "left", maintain_order="left")
    )
