"""A fit in words, as plain text: one group, or an overview of many."""

import textwrap
from typing import Any

import polars as pl

from r2pipe.diagnose.catalog import CATALOG
from r2pipe.report import method, one_group, overview
from r2pipe.report.curves import with_slopes
from r2pipe.report.groups import Groups
from r2pipe.report.wording import Sections, count, joined, listed
from r2pipe.results import Results
from r2pipe.terms.design import Design

WORST_GROUPS = 5
WIDTH = 100


def title(design: Design) -> str:
    return method.formula(design) + (f", by {listed(list(design.spec.by))}" if design.spec.by else "")


def headline(results: Results) -> str:
    warned = results.findings.filter(severity="warning").height
    fitted = f"{results.n_fitted:,} of {count(results.summary.height, 'group')} fitted"
    if not (r2 := results.summary["r2"]).count():
        return fitted
    checked = count(warned, "warning") if results.design.spec.diagnostics else "not checked"
    return f"{fitted}, {'median ' * (results.n_fitted > 1)}R² {r2.median():.3f}, {checked}"  # type: ignore[str-bytes-safe]


def explain(results: Results, group: Any = None) -> str:
    heading, sections = explained(Groups(results), group)
    lines = [heading]
    for name, sentences in sections.items():
        lines += ["", name]
        lines += [
            textwrap.fill(
                sentence, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
            for sentence in sentences
        ]
    return "\n".join(lines)


def explained(groups: Groups, group: Any) -> tuple[str, Sections]:
    if group is None and groups.wide.height > 1:
        return title(groups.design), _of_many(groups)
    position = 0 if group is None else groups.find(group)
    label = groups.label(position)
    return method.formula(groups.design) + f", for {label}" * bool(label), of_one(groups, position)


def of_one(groups: Groups, position: int) -> Sections:
    row = with_slopes(groups.design, groups.wide[position])
    sentences = one_group.sentences(groups)
    headings = row.select(joined([each.heading]).alias(str(i)) for i, each in enumerate(sentences)).row(0)
    texts = row.select(joined(each.text).alias(str(i)) for i, each in enumerate(sentences)).row(0)
    sections: Sections = {heading: [] for place in one_group.HEADINGS.values() for heading in place}
    for heading, text in zip(headings, texts, strict=True):
        if heading and text:
            sections[heading].append(text)
    found = groups.findings.filter(position=position)["code", "severity", "message"]
    sections[one_group.FINDINGS] = [
        f"{_named(code, severity)}: {message}" for code, severity, message in found.rows()
    ]
    if found.is_empty() and row["fit_status"][0] == "ok":
        sections[one_group.FINDINGS] = [one_group.no_findings(groups.design)]
    return {heading: texts for heading, texts in sections.items() if texts}


def _named(code: str, severity: str) -> str:
    return f"{CATALOG[code].title} ({code}, {severity})"


def _of_many(groups: Groups) -> Sections:
    sections = overview.sections(groups)
    findings = [
        f"{_named(code, severity)}: {count(n, 'group')}" for code, severity, n in overview.per_finding(groups)
    ]
    worst = groups.wide[groups.worst_first()].filter((pl.col("n_warnings") > 0) | ~one_group.FITTED)
    first = [
        f"{groups.label(row['position'])}: {_trouble(row)}" for row in worst.head(WORST_GROUPS).to_dicts()
    ]
    return (
        {answer: sections[answer] for answer in overview.ANSWERS}
        | {one_group.FINDINGS: findings or [one_group.no_findings(groups.design)]}
        | ({"Look at these first": first} if first else {})
        | sections
    )


def _trouble(row: dict[str, Any]) -> str:
    if row["fit_reason"]:
        return f"not fitted, {row['fit_reason']}."
    return str(row["message"][row["severity"].index("warning")])
