"""A coefficient in words. A term "goes with" an outcome; it never causes it."""

import math
from dataclasses import dataclass

import polars as pl

from r2pipe.columns import TEMPORAL
from r2pipe.report.curves import PLACES, Curve, round_step, third_of, width
from r2pipe.report.groups import of
from r2pipe.report.wording import (
    Text,
    count,
    counted,
    either,
    has_width,
    number,
    percent,
    precise,
    say,
    thousands,
    written,
)
from r2pipe.terms.design import Design, Term

# The effect of a logged term is stated for this much more of it.
RELATIVE_STEP = 0.1


def _is_logged(term: Term) -> bool:
    return (term.shift or term).form == "log"


def _noun(term: Term) -> str:
    """What a term measures, without its logarithm, lag or difference."""
    return term.columns[0].name if _is_logged(term) else term.shift.of if term.shift else term.name


def step(design: Design, term: Term, width: pl.Expr) -> tuple[Text, pl.Expr]:
    """A natural change in a term whose values span `width`: in words, and in the term's units."""
    if term.form == "dummy":
        reference = next(each.reference for each in design.categories if term in each.dummies)
        return say("{}, against {},", term.name, "0" if reference is None else reference), pl.lit(1.0)
    size = pl.lit(math.log1p(RELATIVE_STEP)) if _is_logged(term) else round_step(term, width)
    amount = f"{RELATIVE_STEP:.0%}" if _is_logged(term) else number(size)
    if term.shift and term.shift.kind == "diff":
        return say(
            "A rise of {} in {} over {}", amount, _noun(term), _periods(design, term.shift.periods)
        ), size
    if term.kind == "boolean":
        words = say("{} being true", _noun(term))
    elif term.kind in TEMPORAL:
        words = say("Each {} day{} later in {}", amount, either(size == 1, "", "s"), _noun(term))
    else:
        words = say("Each {} more {}" if _is_logged(term) else "Each extra {} of {}", amount, _noun(term))
    return words + ([f" {_periods(design, term.shift.periods)} earlier"] if term.shift else []), size


def _periods(design: Design, n: int) -> str:
    period = design.calendar.period if design.calendar else "period"
    return count(n, period) if period.isalpha() else f"{count(n, 'period')} of {period}"


@dataclass(frozen=True)
class Outcome:
    """Words for a change in the outcome. A size never has a sign: the word after it gives the direction."""

    design: Design

    @property
    def _in_changes(self) -> bool:
        shift = self.design.outcome.shift
        return shift is not None and shift.kind == "diff"

    def _size(self, change: pl.Expr) -> pl.Expr:
        return 100 * (change.clip(None, 700).exp() - 1) if _is_logged(self.design.outcome) else change

    def _amount(self, size: pl.Expr, spread: pl.Expr, digits: int) -> Text:
        outcome = self.design.outcome
        unit = "%" if _is_logged(outcome) else " days" if outcome.kind in TEMPORAL else ""
        return [precise(size.abs(), spread, digits), unit]

    def _way(self, size: pl.Expr) -> pl.Expr:
        if self._in_changes:
            return either(size >= 0, "higher", "lower")
        return either(
            size >= 0, *(("later", "earlier") if self.design.outcome.kind in TEMPORAL else ("more", "less"))
        )

    def bare(self, change: pl.Expr, spread: pl.Expr | None = None) -> Text:
        """As in "17% less"."""
        size = self._size(change)
        return say("{} {}", self._amount(size, pl.lit(0.0) if spread is None else spread, 2), self._way(size))

    def named(self, amount: Text) -> Text:
        """As in "17% less units"."""
        noun = _noun(self.design.outcome)
        return (
            say("a change in {} that is {}", noun, amount) if self._in_changes else say("{} {}", amount, noun)
        )

    def with_interval(self, change: pl.Expr, low: pl.Expr, high: pl.Expr) -> Text:
        """As in "17% less units (95% interval 12% to 21% less)", or "(95% interval 3% less to 5% more)"."""
        wide_enough, low, high = has_width(low, high), self._size(low), self._size(high)
        spread = pl.when(wide_enough).then(high - low)
        first, last = (pl.when(high < 0).then(a).otherwise(b) for a, b in ((high, low), (low, high)))
        interval = say(
            " ({} interval {}{} to {} {})",
            percent(pl.lit(self.design.spec.level)),
            self._amount(first, spread, 1),
            either((low < 0) & (high >= 0), say(" {}", self._way(low))),
            self._amount(last, spread, 1),
            self._way(last),
        )
        shown = [either(wide_enough, [part]) for part in interval]
        return self.named(self.bare(change, spread)) + shown


def of_term(design: Design, term: Term) -> Text:
    """One group's coefficient, with its interval."""
    estimate = of(term, "estimate")
    if term.form == "dummy" and any(
        term in each.dummies and each.reference is None for each in design.categories
    ):
        level = "With {} and every other term at 0, the fitted {} is {}."
        return say(level, term.name, design.outcome.name, number(estimate))
    subject, size = step(design, term, width(term))
    change = Outcome(design).with_interval(
        *(of(term, name) * size for name in ("estimate", "conf_low", "conf_high"))
    )
    related = [other for other in design.numeric if other != term and {*term.columns} & {*other.columns}]
    if any(not (term.shift or other.shift) for other in related):
        ending = ", but other terms move with it, so read them together"
    else:
        ending = ", at the same values of the other terms" * (
            len(design.numeric) + len(design.categories) > 1
        )
    return say("{} goes with {}{}{}.", subject, change, _within(design), ending)


def of_curve(design: Design, curve: Curve) -> Text:
    """One group's effect of a column at three places."""
    subject, size = step(design, curve.column, third_of(curve.column))
    outcome = Outcome(design)
    low, middle, high = (outcome.bare(curve.slope(place) * size) for place in PLACES)
    first, second, third = (written(curve.at(place), 12, commas=False) for place in PLACES)
    start = "from" if curve.along == curve.column else "at"
    others = [
        term.name for term in (curve.column, *curve.held) if term != curve.along and term.kind != "boolean"
    ]
    return say(
        "{} goes with {} {} {} = {}{} and {} {} {}{}{}.",
        subject, outcome.named(low), start, curve.along.name, first,
        either(curve.at("middle") > curve.at("low"), say(", {} {} {}", middle, start, second)),
        high, start, third, _within(design),
        f", with {' and '.join(others)} in mid-range" * bool(others),
    )  # fmt: skip


def _within(design: Design) -> str:
    return f" within one {design.absorb.name}" if design.absorb else ""


def typical(design: Design, effect: Term | Curve) -> Text:
    """The median effect over groups. Its parts are aggregates."""
    outcome, term = Outcome(design), effect.column if isinstance(effect, Curve) else effect
    subject, size = step(design, term, (third_of if isinstance(effect, Curve) else width)(term).median())
    if isinstance(effect, Term):
        change = outcome.named(say("about {}", outcome.bare(of(term, "estimate").median() * size)))
    else:
        low, middle, high = (outcome.bare(effect.slope(place).median() * size) for place in PLACES)
        change = say(
            "{} where {} is low for its group, {} in the middle and {} where it is high",
            outcome.named(say("about {}", low)), effect.along.name, middle, high,
        )  # fmt: skip
    clear = (_verdict(effect) == "clear").mean()
    doubt = either(
        clear < 0.5, say(", but that is clear in {}", either(clear > 0, "under half the groups", "no group"))
    )
    return say("{} goes with {}{}{}.", subject, change, _within(design), doubt)


def _verdict(effect: Term | Curve) -> pl.Expr:
    return effect.verdict if isinstance(effect, Curve) else of(effect, "verdict")


def basis_of_typical(effect: Term | Curve) -> Text:
    """How many groups are behind a typical effect, and their verdicts. Its parts are aggregates."""
    verdict = _verdict(effect)
    slope = effect.slope("middle") if isinstance(effect, Curve) else of(effect, "estimate")
    n, clear = verdict.count(), verdict == "clear"
    up, down = ((clear & side).sum() for side in (slope > 0, slope < 0))
    others = {name: (verdict == name).sum() for name in ("unclear", "suspect")}
    return say(
        "That is the median of {}{}. It is clear in {}{}{}{}.",
        either(n < pl.len(), say("only {} of ", thousands(n)), "all "),
        counted(pl.len(), "group"),
        thousands(clear.sum()),
        either((up > 0) & (down > 0), say(" ({} up, {} down)", thousands(up), thousands(down))),
        *(either(k > 0, say(", {} in {}", name, thousands(k))) for name, k in others.items()),
    )
