"""What the guard allows, in words. Ends are rounded inwards, so that a value as printed is allowed."""

import polars as pl
from polars import col

from r2pipe.columns import TEMPORAL
from r2pipe.report.groups import of
from r2pipe.report.wording import Text, counted, decimals_for, either, only_if, say, written
from r2pipe.terms.design import Design, Term
from r2pipe.units import SECONDS_PER_DAY

MOST_LEVELS = 12
# The guard forgives this part of a term's precision twice over, so 700 may be printed for exp(ln(700)).
FORGIVEN = 1 / 8


def sentences(design: Design) -> list[Text]:
    texts = [_range(design, term) for term in design.numeric]
    start = 0
    for category in design.categories:
        labels = pl.Series([level.label for level in category.levels])
        seen = col("seen").list.slice(start, len(labels)).list.eval(pl.element().gt(0).arg_true())
        texts.append(
            _levels(category.name, seen.list.eval(pl.element().replace_strict(range(len(labels)), labels)))
        )
        start += len(labels)
    if design.absorb:
        texts.append(_levels(design.absorb.name, col("absorbed")))
    if len(design.numeric) + len(design.categories) > 1:
        unusual = "Values that are each allowed are still refused if the group never had them together."
        texts.append([unusual])
    return [only_if(col("fit_status") == "ok", text) for text in texts]


def _levels(name: str, levels: pl.Expr) -> Text:
    more = levels.list.len() - MOST_LEVELS
    first = levels.list.head(MOST_LEVELS).list.eval(pl.element().fill_null("NULL")).list.join(", ")
    rest = either(
        levels.list.len() > MOST_LEVELS, say(", or one of {} that it has seen", counted(more, "other"))
    )
    return say("{} is one of: {}{}.", name, first, rest)


def _range(design: Design, term: Term) -> Text:
    low, high = of(term, "guard_low"), of(term, "guard_high")
    forgiven = FORGIVEN * term.precision * pl.max_horizontal(low.abs(), high.abs())
    ends, name = [low - forgiven, high + forgiven], term.name
    if term.form == "log":
        ends, name = [end.exp() for end in ends], term.columns[0].name
    first, last = (
        _inwards(term, end, ends[1] - ends[0], way) for end, way in zip(ends, (1, -1), strict=True)
    )
    seen_low, seen_high = of(term, "min_value"), of(term, "max_value")
    return say(
        "{} is {}{}{}{}{}{}.",
        name,
        either(high > low, "from "),
        first,
        either(high > low, " to "),
        either(high > low, [last]),
        either((low < seen_low) | (high > seen_high), ", which includes a margin beyond the fitted rows"),
        either((low > seen_low) | (high < seen_high), ", which leaves out a wild value in the fitted rows"),
    )


def _inwards(term: Term, end: pl.Expr, width: pl.Expr, way: int) -> pl.Expr:
    """The nearest round value at or above `end` if `way` is 1, and at or below it if -1."""

    def rounded(per_unit: pl.Expr | float) -> pl.Expr:
        # Comparing the candidate itself keeps 0.3, though 0.3 × 10 may come out a hair over 3.
        nearest = (end * per_unit).round()
        return pl.when(way * (nearest / per_unit - end) >= 0).then(nearest).otherwise(nearest + way)

    if term.kind in TEMPORAL:
        return moment(term, rounded(1) if term.kind == "date" else rounded(SECONDS_PER_DAY) / SECONDS_PER_DAY)
    if term.kind == "boolean":
        return either(rounded(1) > 0, "true", "false")
    # An end that is next to nothing beside the width is round-off, unless the term is its logarithm.
    own = decimals_for(end, 3).clip(None, 300 if term.form == "log" else decimals_for(width, 9))
    places = pl.max_horizontal(decimals_for(width, 3), own)
    places = pl.min_horizontal(places, decimals_for(end, 15)).fill_null(0).clip(-300, 300)
    places = pl.when(end.abs() < 1e15).then(places.clip(0)).otherwise(places)
    if (term.columns[0].kind if term.form == "log" else term.kind) == "integer":
        places = pl.lit(0.0)
    return written(rounded(10.0**places) / 10.0**places, places, commas=False)


def moment(term: Term, days: pl.Expr) -> pl.Expr:
    """Days since 1970 as a date or a time."""
    instant = ((days * SECONDS_PER_DAY).round().clip(-6e10, 2.5e11) * 1000).cast(pl.Int64, strict=False)
    return instant.cast(pl.Datetime("ms")).dt.to_string("%F" if term.kind == "date" else "%F %T")
