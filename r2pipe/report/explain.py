"""A fit in words: what it supports and what it does not. A term "goes with" an outcome; it never causes it."""

import math
import textwrap
from typing import Any

import polars as pl
from polars import col

from r2pipe.report.groups import Group, Groups, Record
from r2pipe.report.wording import count, listed, number, percent, value_of
from r2pipe.results import Results
from r2pipe.terms.design import Design, Term

Sections = dict[str, list[str]]

WORST_GROUPS = 5
MOST_TERMS = 6
WIDTH = 100
# Effects of a logged term are stated for this much more of it.
RELATIVE_STEP = 0.1


def explain(results: Results, group: Any = None) -> str:
    groups, design = Groups(results), results.design
    if group is None and results.summary.height > 1:
        return _as_text(title(design), overview(results, groups))
    one = groups.at(0 if group is None else groups.find(group))
    return _as_text(
        f"{formula(design)}, for {one.label}" if one.label else formula(design), sections(design, one)
    )


def formula(design: Design) -> str:
    return f"{design.spec.y} on {listed([*design.spec.x, *design.spec.categorical])}"


def title(design: Design) -> str:
    return formula(design) + (f", by {listed(list(design.spec.by))}" if design.spec.by else "")


def headline(results: Results) -> str:
    warned = results.findings.filter(severity="warning").height
    fitted = f"{results.n_fitted:,} of {count(results.summary.height, 'group')} fitted"
    if not results.n_fitted:
        return fitted
    r2 = f"{'median ' * (results.n_fitted > 1)}R² {results.summary['r2'].median():.3f}"  # type: ignore[str-bytes-safe]
    return f"{fitted}, {r2}, {count(warned, 'warning')}"


def main_terms(design: Design) -> list[Term]:
    """The terms to speak of and draw. Twelve months of dummies would bury the term that they adjust."""
    many = len(design.predictors) > MOST_TERMS
    return list(design.numeric if many and design.numeric else design.predictors)[:MOST_TERMS]


def _other_terms(design: Design) -> list[str]:
    others = len(design.predictors) - len(main_terms(design))
    return [f"The coefficients table has {count(others, 'more term')}."] * bool(others)


def _as_text(heading: str, parts: Sections) -> str:
    lines = [heading]
    for name, sentences in parts.items():
        lines += [
            "",
            name,
            *(
                textwrap.fill(s, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
                for s in sentences
            ),
        ]
    return "\n".join(lines)


def sections(design: Design, group: Group) -> Sections:
    summary = group.summary
    if summary["fit_status"] != "ok":
        dropped = f" {count(summary['n_dropped'], 'row')} could not be used." * bool(summary["n_dropped"])
        return {"Not fitted": [f"{summary['fit_status']}: {summary['fit_reason']}.{dropped}"]}
    coefficients, main = group.coefficients[design.spec.intercept :], main_terms(design)
    effects = [
        _effect(design, term, coefficient, bounds)
        for term, coefficient, bounds in zip(design.predictors, coefficients, group.ranges, strict=False)
        if coefficient["estimate"] is not None and term in main
    ] + _other_terms(design)
    warned = any(finding["severity"] == "warning" for finding in group.findings)
    parts = {
        "What the fit supports" + ", if its warnings are dealt with" * warned: [
            _tightness(design, summary),
            *effects,
        ],
        "What it does not support": [_outside(design, group.ranges), _no_cause(design)],
        "Findings": [f"{f['code']} ({f['severity']}): {f['message']}" for f in group.findings] or ["None."],
        "Checks that could not run": _not_run(design) + _not_run_here(design, summary),
    }
    return {name: sentences for name, sentences in parts.items() if sentences}


def _tightness(design: Design, summary: Record) -> str:
    what = "line" if len(design.predictors) == 1 else "model"
    around = "" if design.spec.intercept else " around zero, not around its mean,"
    text = (
        f"The {what} accounts for {percent(summary['r2'])} of the variation in {design.spec.y}{around} "
        f"over {count(summary['n_obs'], 'row')}."
    )
    if summary["holdout_r2"] is not None:
        text += f" On {count(summary['holdout_n'], 'held-out row')}, R² is {summary['holdout_r2']:.2f}."
    elif summary["loo_r2"] is not None:
        text += f" Predicting each row from the others, R² is {summary['loo_r2']:.2f}."
    return text


def _effect(design: Design, term: Term, coefficient: Record, bounds: Record) -> str:
    if term.form == "dummy" and _reference(design, term) is None:
        return (
            f"With {term.name} and every other term at 0, the fitted {design.spec.y} is "
            f"{number(coefficient['estimate'])}."
        )
    subject, step = _step(design, term, bounds["max_value"] - bounds["min_value"])
    logged = design.outcome.form == "log"

    def change(estimate: float) -> float:
        return 100 * math.expm1(min(estimate * step, 700)) if logged else estimate * step

    unit = "%" if logged else " days" if design.outcome.kind in ("date", "timestamp") else ""
    outcome = design.outcome.columns[0].name if logged else design.outcome.name
    size = change(coefficient["estimate"])
    text = f"{subject} goes with {number(abs(size), 2)}{unit} {'more' if size >= 0 else 'less'} {outcome}"
    if coefficient["std_error"]:
        low, high = change(coefficient["conf_low"]), change(coefficient["conf_high"])
        ends = " to ".join(f"{'+' * (end > 0 and low < 0)}{number(end, 2)}{unit}" for end in (low, high))
        text += f" ({percent(design.spec.level)} interval {ends}{', which spans zero' * (low < 0 < high)})"
    if any(set(term.columns) & set(other.columns) for other in design.numeric if other != term):
        return f"{text}, but other terms move with it, so read them together."
    return f"{text}, at the same values of the other terms." if len(design.predictors) > 1 else f"{text}."


def _reference(design: Design, dummy: Term) -> str | None:
    return next(category.reference for category in design.categories if category.column in dummy.columns)


def _step(design: Design, term: Term, width: float) -> tuple[str, float]:
    """A natural change in the term, in words and in its units."""
    if term.form == "dummy":
        return f"{term.name}, against {_reference(design, term)},", 1.0
    if term.form == "log":
        return f"Each {percent(RELATIVE_STEP)} more {term.columns[0].name}", math.log1p(RELATIVE_STEP)
    if term.kind == "boolean":
        return f"{term.name} being true", 1.0
    step = 10.0 ** math.floor(math.log10(width / 2)) if width else 1.0
    if term.kind in ("integer", "date"):
        step = max(step, 1.0)
    if term.kind in ("date", "timestamp"):
        return f"Each {number(step)} day{'s' * (step != 1)} later in {term.name}", step
    return f"Each extra {number(step)} of {term.name}", step


def _outside(design: Design, ranges: list[Record]) -> str:
    scored = set(design.scoring_columns)
    spans = [
        f"{term.name} {value_of(term, row['min_value'])} to {value_of(term, row['max_value'])}"
        for (role, term), row in zip(design.ranged, ranges, strict=True)
        if role in ("predictor", "input") and term.form != "dummy" and term.columns[0] in scored
        if row["min_value"] is not None and term.form != "log"
    ]
    places = [f"outside {listed(spans)}"] * bool(spans) + ["for an unseen category"] * bool(design.categories)
    margin = " The margin lets some through, on your word." * bool(design.spec.margin)
    return (
        f"Any prediction {', or '.join(places) or 'outside the fitted ranges'}: the fit has seen nothing "
        f"there.{margin}"
    )


def _no_cause(design: Design) -> str:
    terms = listed([*design.spec.x, *design.spec.categorical], "or")
    return (
        f"That {terms} causes {design.spec.y}. The fit is the same if it is the other way round, or if "
        "something else moves both."
    )


def _not_run(design: Design) -> list[str]:
    spec = design.spec
    if not spec.diagnostics:
        return ["Shape, spread, influence, overfitting, trends and the holdout: diagnostics are off."]
    if not spec.time:
        return ["Shared trends and autocorrelation: give time to check them."] + [
            "The holdout: give time or holdout to test on rows left out of the fit."
        ] * (not spec.holdout)
    return ["Shared trends: time is the only term, so a trend is the point."] * design.only_time


def _not_run_here(design: Design, summary: Record) -> list[str]:
    spec = design.spec
    if not spec.diagnostics:
        return []
    reasons = {
        "The residual checks: the fit is exact, so the residuals are only round-off.": summary["ss_res"] == 0,
        "Overfitting: a row of leverage 1 has no leave-one-out error.": summary["loo_r2"] is None,
        "Shared trends and autocorrelation: there are too few distinct times.": (
            spec.time and summary["ss_res"] and summary["durbin_watson"] is None
        ),
        "The holdout: too few rows were left on one side of it.": (
            (spec.holdout or spec.holdout_share) and summary["holdout_n"] is None
        ),
    }
    return [reason for reason, applies in reasons.items() if applies]


def overview(results: Results, groups: Groups) -> Sections:
    design, summary = results.design, results.summary
    unfitted = [f"{n:,} {status}" for status, n in groups.per_status() if status != "ok"]
    lines = [
        f"{results.n_fitted:,} of {count(summary.height, 'group')} fitted"
        + (f"; {listed(unfitted)}." if unfitted else ".")
    ]
    if results.n_fitted:
        low, middle, high = (summary["r2"].quantile(q, "linear") for q in (0, 0.5, 1))
        lines.append(f"R² runs from {low:.2f} to {high:.2f}, with a median of {middle:.2f}.")
    worst = [groups.at(position) for position in groups.worst_first()[:WORST_GROUPS]]
    parts = {
        "Overview": lines + _across_groups(results.coefficients, design) + _other_terms(design),
        "What it does not support": ["Any prediction outside each group's own fitted ranges.", _no_cause(design)],
        "Findings": [
            f"{code} ({severity}): {count(n, 'group')}"
            for code, severity, n in groups.per_finding()
        ] or ["None."],
        "Look at these first": [text for group in worst if (text := _trouble(group))],
        "Checks that could not run": _not_run(design),
    }  # fmt: skip
    return {name: sentences for name, sentences in parts.items() if sentences}


def _across_groups(coefficients: pl.DataFrame, design: Design) -> list[str]:
    clear = col("q_value") < 0.05
    terms = (
        coefficients.filter(col("term").is_in([term.name for term in main_terms(design)]))
        .drop_nulls("estimate")
        .group_by("term", maintain_order=True)
        .agg(
            median=col("estimate").median(),
            positive=(clear & (col("estimate") > 0)).sum(),
            negative=(clear & (col("estimate") < 0)).sum(),
        )
    )
    return [
        f"{term}: the median coefficient is {number(median)}. It is clearly positive in "
        f"{count(positive, 'group')} and clearly negative in {negative:,} (q < 0.05)."
        for term, median, positive, negative in terms.iter_rows()
    ]


def _trouble(group: Group) -> str | None:
    if warnings := [finding for finding in group.findings if finding["severity"] == "warning"]:
        codes = ", ".join(dict.fromkeys(finding["code"] for finding in warnings))
        return f"{group.label} ({codes}). {warnings[0]['message']}"
    return (
        f"{group.label}: not fitted, {group.summary['fit_reason']}." if group.summary["fit_reason"] else None
    )
