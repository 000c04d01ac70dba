"""Every sentence about a model's groups together. The first three sections answer a reader's first questions."""

import polars as pl
from polars import col

from r2pipe.diagnose.catalog import CATALOG
from r2pipe.report import effects, method
from r2pipe.report.curves import Curve, curves, single_terms, with_slopes
from r2pipe.report.groups import Groups, main_terms, of
from r2pipe.report.one_group import CHANGES, FITTED, POOLING, QUALITY, WINDOWS, is_borrowed
from r2pipe.report.wording import (
    Sections,
    Text,
    count,
    counted,
    joined,
    listed,
    number,
    percent,
    say,
    thousands,
    written,
)
from r2pipe.terms.design import Term

RELIABLE, PROBLEM, TYPICAL = ANSWERS = (
    "How many groups can be relied on?",
    "What is the main problem?",
    "What is the typical effect?",
)
STATUS_TITLES = {
    "ok": "Fitted",
    "too_few_rows": "Too few rows",
    "constant_outcome": "The outcome never varies",
    "no_usable_predictor": "No term varies",
    "numeric_failure": "Values too large or too small",
}
STATUS_CURES = {
    "too_few_rows": "Pool them with like groups (pool), or group by fewer columns.",
    "constant_outcome": "Group by fewer columns, or leave them out with where.",
    "no_usable_predictor": "Pool them with groups in which the terms vary (pool).",
    "numeric_failure": "Rescale the columns.",
}


def per_finding(groups: Groups) -> list[tuple[str, str, int]]:
    """How many groups have each code and severity: warnings first, and then the commonest."""
    counts = groups.findings.group_by("code", "severity").agg(n=col("position").n_unique())
    return counts.sort("severity", "n", "code", descending=[True, True, False]).rows()


def per_value(groups: Groups, column: str) -> dict[str, int]:
    """How many groups have each verdict or status, the commonest first."""
    return dict(groups.wide[column].value_counts().sort("count", column, descending=True).rows())


def sections(groups: Groups) -> Sections:
    design, wide = groups.design, with_slopes(groups.design, groups.wide)

    def summed_up(*texts: Text) -> list[str]:
        return [text for each in texts if (text := wide.select(joined(each)).item())]

    spoken_of: list[Term | Curve] = [*curves(design), *single_terms(design)]
    parts = {
        RELIABLE: _reliable(groups),
        PROBLEM: _problem(groups),
        TYPICAL: [
            text
            for effect in spoken_of
            if (typical := summed_up(effects.typical(design, effect)))
            for text in typical + summed_up(effects.basis_of_typical(effect))
        ]
        or ["No group has an estimate."],
        QUALITY: summed_up(*_quality(groups)),
        POOLING: summed_up(*_pooling(groups)),
        WINDOWS: summed_up(*_windows(groups)),
        CHANGES: _changes(groups),
        method.NOT_SUPPORTED: method.not_supported(design),
        method.HOW: method.settings(design) + _errors(groups),
        method.NOT_RUN: method.not_run(design),
    }
    return {heading: texts for heading, texts in parts.items() if texts}


def _reliable(groups: Groups) -> list[str]:
    n, verdicts, statuses = groups.wide.height, per_value(groups, "verdict"), per_value(groups, "fit_status")
    clear, warned = (
        verdicts.get("clear", 0),
        groups.wide.filter(col("n_warnings") > 0, verdict="clear").height,
    )
    share = (
        f"{clear:,} of {n:,} groups {'have' if clear > 1 else 'has'}"
        if clear
        else f"None of the {n:,} groups has"
    )
    if groups.design.spec.diagnostics:
        texts = [f"{share} a clear effect that no check undermines."]
    else:
        texts = [f"Not checked. {share} a clear effect, but diagnostics are off."]
    if warned:
        texts.append(f"Of those, {warned:,} still {'have' if warned > 1 else 'has'} a warning to read.")
    for verdict, meaning in (("suspect", "a finding undermines it"), ("unclear", "it could be chance")):
        if verdict in verdicts:
            texts.append(f"In {verdicts[verdict]:,} the effect is {verdict}: {meaning}.")
    unfitted = [
        f"{STATUS_TITLES[status].lower()} in {k:,}" for status, k in statuses.items() if status != "ok"
    ]
    return [
        *texts,
        f"{groups.results.n_fitted:,} of {n:,} groups fitted{f'; {listed(unfitted)}' * bool(unfitted)}.",
    ]


def _problem(groups: Groups) -> list[str]:
    """The gravest of the common problems, which are reasons not to be fitted and then warnings."""
    warned = {code: n for code, severity, n in per_finding(groups) if severity == "warning"}
    problems = [
        *(
            (n, f"Not fitted: {STATUS_TITLES[status].lower()}", STATUS_CURES[status])
            for status, n in per_value(groups, "fit_status").items()
            if status != "ok"
        ),
        *((warned[code], entry.title, entry.cure) for code, entry in CATALOG.items() if code in warned),
    ]
    unchecked = ["Not checked: diagnostics are off, so most problems were not looked for."]
    if not groups.design.spec.diagnostics and not problems:
        return unchecked
    if not problems:
        return ["None was found: no group has a warning."]
    commonest = max(n for n, *_ in problems)
    n, title, cure = next(problem for problem in problems if problem[0] > commonest / 2)
    main = [
        f"{title}, in {n:,} of {count(groups.wide.height, 'group')}.",
        f"The cure: {cure[0].lower()}{cure[1:]}",
    ]
    return main if groups.design.spec.diagnostics else unchecked + main


def _among(value: pl.Expr) -> Text:
    """The groups that have a value, if they are not all."""
    some = say(" (in the {} of {} that have one)", thousands(value.count()), counted(pl.len(), "group"))
    return [pl.when(value.count() < pl.len()).then(joined(some)).otherwise(pl.lit(""))]


def _quality(groups: Groups) -> list[Text]:
    ratio, r2, within = col("holdout_vs_naive"), col("r2"), col("within_r2")
    absorbed = groups.design.absorb.name if groups.design.absorb else "level"
    return [
        say(
            "On held-out rows, {} of the {} tested predict better than {}. "
            "At the median, their errors are {} times as large.",
            thousands((ratio < 1).sum()),
            counted(ratio.count(), "group"),
            method.naive(groups.design),
            number(ratio.median(), 2),
        ),
        say(
            "R² runs from {} to {}, with a median of {}{}.",
            *(written(each, 2, zeros=True) for each in (r2.min(), r2.max(), r2.median())),
            _among(r2),
        ),
        say(
            "Within one {}, the terms account for a median of {} of the variation{}.",
            absorbed,
            percent(within.median()),
            _among(within),
        ),
    ]


def _pooling(groups: Groups) -> list[Text]:
    return [
        say(
            "{}: a group's own rows count for a median of {}, over {}. It is wholly borrowed in {}.",
            term.name,
            percent(share.median()),
            counted(share.count(), "pooled group"),
            thousands(is_borrowed(term).sum()),
        )
        for term in main_terms(groups.design)
        for share in [of(term, "own_share")]
    ]


def _windows(groups: Groups) -> list[Text]:
    return [
        say(
            "{}: the median coefficient is {} in each group's latest window of {}, and {} over all its rows{}.",
            term.name,
            number(latest.median()),
            method.window_length(groups.design),
            number(of(term, "estimate").filter(latest.is_not_null()).median()),
            _among(latest),
        )
        for term in main_terms(groups.design)
        for latest in [of(term, "latest")]
    ]


def _changes(groups: Groups) -> list[str]:
    if groups.before is None:
        return []
    run = f"run {groups.before.run_id} of {groups.before.started_at:%Y-%m-%d %H:%M} UTC"
    if groups.changes is None:
        return [f"It cannot be compared with {run}, which had another outcome or other groups."]
    keys = groups.design.key_names
    kinds = {
        "moved": "a coefficient moved by more than its errors allow in {}",
        "group_added": "{} gained a fit",
        "group_removed": "{} went missing",
        "group_unfitted": "{} could no longer be fitted",
        "term_added": "{} gained a coefficient",
        "term_removed": "{} lost a coefficient",
        "rebased": "a reference level changed in {}",
    }
    counts = {
        kind: rows.n_unique(keys) if keys else 1
        for (kind,), rows in groups.changes.partition_by("change", as_dict=True).items()
    }
    told = [words.format(count(counts[kind], "group")) for kind, words in kinds.items() if kind in counts]
    return [f"Against {run}, {listed(told) or 'no coefficient moved by more than its errors allow'}."]


def _errors(groups: Groups) -> list[str]:
    fitted = groups.wide.filter(FITTED)
    counts = (
        fitted.select(method.errors(groups.design)).to_series().drop_nulls().value_counts(sort=True).rows()
    )
    kinds = [f"In {count(n, 'group')}: {text}" if counts[1:] else text for text, n in counts]
    return kinds + fitted.select(method.FORMAT_1).to_series().drop_nulls().head(1).to_list()
