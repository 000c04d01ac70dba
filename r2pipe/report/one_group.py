"""Every sentence about one group. `explain`, the notebook and the page all read them from here."""

from dataclasses import dataclass

import polars as pl
from polars import col

from r2pipe.report import allowed, effects, method
from r2pipe.report.curves import curves, single_terms
from r2pipe.report.groups import Groups, judged_terms, main_terms, of
from r2pipe.report.wording import Text, counted, either, number, only_if, percent, say, written
from r2pipe.terms.design import Design, Term

VERDICT, FINDINGS = "Verdict", "Findings"
EFFECTS = {
    "clear": "What the fit supports",
    "suspect": "What a finding puts in doubt",
    "unclear": "What is unclear",
}
QUALITY, POOLING, WINDOWS, CHANGES = (
    "How well it predicts",
    "Own against pooled",
    "Over time",
    "Since the run before",
)
ALLOWED = "It predicts only where"
# In the order of `explain`, by where the page puts them.
HEADINGS = {
    "verdict": [VERDICT],
    "effects": list(EFFECTS.values()),
    "findings": [FINDINGS],
    "quality": [QUALITY],
    "allowed": [ALLOWED],
    "rest": [POOLING, WINDOWS, CHANGES, method.NOT_SUPPORTED, method.HOW, method.NOT_RUN],
}

FITTED = col("fit_status") == "ok"


@dataclass(frozen=True)
class Sentence:
    heading: str | pl.Expr
    text: Text


def sentences(groups: Groups) -> list[Sentence]:
    """Each reads the wide rows, after `with_slopes`. Findings are apart, since they vary in number."""
    design, main = groups.design, main_terms(groups.design)
    sections: dict[str, list[Text]] = {
        QUALITY: _quality(design),
        POOLING: [text for term in main for text in _pooling(term)] if design.pool_keys is not None else [],
        WINDOWS: [_windows(design, term) for term in main] if design.window else [],
        CHANGES: _changes(groups) if groups.changes is not None else [],
        ALLOWED: allowed.sentences(design),
        method.NOT_SUPPORTED: [[text] for text in method.not_supported(design)],
        method.HOW: [
            *(say("{}", text) for text in method.settings(design)),
            [method.errors(design)],
            [method.FORMAT_1],
        ],
        method.NOT_RUN: [*(say("{}", text) for text in method.not_run(design)), *_not_run_here(design)],
    }
    return [
        *(Sentence(VERDICT, text) for text in _verdict(design)),
        *_effects(design),
        *(Sentence(heading, only_if(FITTED, text)) for heading, texts in sections.items() for text in texts),
    ]


def _verdict(design: Design) -> list[Text]:
    def link(verdict: str) -> Text:
        names = (
            pl.when(of(term, "verdict") == verdict).then(pl.lit(term.name)) for term in judged_terms(design)
        )
        terms = pl.concat_str(names, separator=" and ", ignore_nulls=True)
        return say("the link of {} with {}", terms, design.outcome.name)

    checks = "no check undermines it" if design.spec.diagnostics else "it was not checked any further"
    words = {
        "clear": say("Clear: {} is more than chance, and {}.", link("clear"), checks),
        "suspect": say("Suspect: a finding undermines {}, so do not rely on it yet.", link("suspect")),
        "unclear": say("Unclear: these rows do not establish any link with {}.", design.outcome.name),
    }
    dropped = either(col("n_dropped") > 0, say(" {} could not be used.", counted(col("n_dropped"), "row")))
    return [
        *(only_if(col("verdict") == verdict, text) for verdict, text in words.items()),
        say("Not fitted ({}): {}.{}", col("fit_status"), col("fit_reason"), dropped),
    ]


def _effects(design: Design) -> list[Sentence]:
    def placed(verdict: pl.Expr, text: Text) -> Sentence:
        return Sentence(verdict.replace_strict(EFFECTS, default=None), text)

    found = [placed(curve.verdict, effects.of_curve(design, curve)) for curve in curves(design)]
    for term in single_terms(design):
        one_sided = of(term, "conf_low") * of(term, "conf_high") > 0
        why = either(
            is_borrowed(term),
            " That is borrowed from its pool, and not seen in this group.",
            [
                either(
                    (of(term, "verdict") == "unclear") & one_sided,
                    " That is not far enough from zero to rule out chance.",
                )
            ],
        )
        found.append(placed(of(term, "verdict"), [*effects.of_term(design, term), why]))
    return found


def _quality(design: Design) -> list[Text]:
    ratio, held = col("holdout_vs_naive"), counted(col("holdout_n"), "held-out row")
    what = "line" if len(design.predictors) == 1 else "model"
    around = "" if design.spec.intercept else " around zero, not around its mean,"
    r2, rows = col("r2"), counted(col("n_obs"), "row")
    holdout_r2 = written(col("holdout_r2"), 2, zeros=True)
    return [
        say("On {} it predicts {} {}: its errors are {} times as large.", held,
            either(ratio < 0.95, "better than", [either(ratio > 1.05, "worse than", "about as well as")]),
            method.naive(design), number(ratio, 2)),
        only_if(r2 >= 0, say("The {} accounts for {} of the variation in {}{} over {}.",
                             what, percent(r2), design.outcome.name, around, rows)),
        only_if(r2 < 0, say("The pooled {} fits the group's {} worse than their own mean does.", what, rows)),
        say("Within one {}, the terms account for {} of it.",
            design.absorb.name if design.absorb else "level", percent(col("within_r2"))),
        say("On the held-out rows, R² is {}.", holdout_r2),
        only_if(
            col("holdout_r2").is_null() & ratio.is_null(),
            say("Predicting each row from the others, R² is {}.", written(col("loo_r2"), 2, zeros=True)),
        ),
    ]  # fmt: skip


def is_borrowed(term: Term) -> pl.Expr:
    return (of(term, "own_share") == 0) & of(term, "own_estimate").is_null()


def _pooling(term: Term) -> list[Text]:
    own, pooled = of(term, "own_estimate"), number(of(term, "estimate"))
    mixed = say(
        "{}: the group's own rows give {}, and count for {}. With its pool, the coefficient is {}.",
        term.name,
        either(own.is_null(), "no estimate by themselves", [number(own)]),
        percent(of(term, "own_share")),
        pooled,
    )
    borrowed = say(
        "{}: the group's own rows say nothing of it, so it borrows {} from its pool.", term.name, pooled
    )
    return [only_if(~is_borrowed(term), mixed), only_if(is_borrowed(term), borrowed)]


def _windows(design: Design, term: Term) -> Text:
    return say(
        "Over {} of {}, the coefficient of {} runs from {} to {}. In the latest it is {}.",
        counted(of(term, "n_windows"), "window"),
        method.window_length(design),
        term.name,
        *(number(of(term, name)) for name in ("lowest", "highest", "latest")),
    )


def _changes(groups: Groups) -> list[Text]:
    texts = [
        only_if(col("changes").list.contains("group_added"), "The run before had no fit for this group."),
        only_if(col("changes").is_null(), "No coefficient moved by more than its errors allow."),
    ]
    for term in main_terms(groups.design):
        change, before, now = (
            of(term, "change"),
            number(of(term, "before")),
            number(of(term, "estimate")),
        )
        words = {
            "moved": say(
                "{} moved from {} to {}, which is more than its errors allow.", term.name, before, now
            ),
            "term_added": say("{} had no coefficient, and now has {}.", term.name, now),
            "term_removed": say("{} had the coefficient {}, and now has none.", term.name, before),
            "rebased": say("{} is measured from another reference level now.", term.name),
        }
        texts += [only_if(change == name, text) for name, text in words.items()]
    return texts


def _not_run_here(design: Design) -> list[Text]:
    if not design.spec.diagnostics:
        return []
    reasons = {
        "The residual checks: the fit is exact, so the residuals are only round-off.": col("ss_res") == 0,
        "Overfitting: some row cannot be predicted from the others.": col("loo_r2").is_null(),
        "Shared trends and autocorrelation: there are too few distinct times.": (
            (col("ss_res") > 0) & col("durbin_watson").is_null() & bool(design.time)
        ),
        "The holdout: too few rows were left on one side of it.": (
            col("holdout_n").is_null() & bool(design.spec.holdout or design.holdout_share)
        ),
    }
    return [only_if(applies, reason) for reason, applies in reasons.items()]


def no_findings(design: Design) -> str:
    return "None." if design.spec.diagnostics else "Not checked: diagnostics are off."
