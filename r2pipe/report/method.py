"""Sentences about the model itself: what was fitted and how, and what no fit of it can show."""

import polars as pl
from polars import col

from r2pipe.report.groups import main_terms
from r2pipe.report.wording import count, listed
from r2pipe.terms.design import Design

NOT_SUPPORTED, HOW, NOT_RUN = "What it does not support", "How it was fitted", "Checks that could not run"
FORMAT_1 = pl.when(col("se_kind").is_null()).then(
    pl.lit(
        "This run is from an earlier r2pipe: any warning makes its terms suspect, and its holdout R² is measured "
        "from the mean of the other rows, which flatters a trend. Fit again to mend both."
    )
)


def _names(design: Design) -> list[str]:
    return [*(term.name for term in design.numeric), *(category.name for category in design.categories)]


def formula(design: Design) -> str:
    return f"{design.outcome.name} on {listed(_names(design))}"


def naive(design: Design) -> str:
    """What `holdout_vs_naive` compares with."""
    return "repeating the last value" if design.time else "the mean of the other rows"


def window_length(design: Design) -> str:
    window = design.spec.window
    return (
        f"{window:g} in {design.time.name}"
        if design.time and isinstance(window, int | float)
        else str(window)
    )


def settings(design: Design) -> list[str]:
    spec, texts = design.spec, []
    if spec.where:
        texts.append(f"Only rows where {spec.where}.")
    if design.weight:
        texts.append(f"Rows are weighted by {design.weight.name}.")
    if design.time:
        detected = ", detected as the only date that varies within groups (time=False ignores it)"
        texts.append(f"The time is {design.time.name}{detected * design.time_detected}.")
    if design.absorb:
        texts.append(
            f"Each {design.absorb.name} has its own intercept (absorbed), so effects are within one."
        )
    if design.pool_keys is not None:
        alike = listed([spec.by[i] for i in design.pool_keys])
        pool = f"the groups of the same {alike}" if alike else "all groups"
        texts.append(f"Slopes are pooled: each is drawn toward {pool}, as far as its own evidence is weak.")
    if more := len(design.predictors) - len(main_terms(design)):
        texts.append(f"The coefficients table has {count(more, 'more term')} than are spoken of here.")
    if not spec.intercept:
        texts.append("There is no intercept.")
    return texts


def errors(design: Design) -> pl.Expr:
    """The kind of a group's standard errors. A run of format 1 has it only in its spec."""
    uneven = "Errors are {}: they allow for an uneven spread, and take the rows to be independent."
    cluster = design.cluster.name if design.cluster else "cluster"
    kinds = {
        "classical": "Errors are classical: they take the rows to be independent, with an even spread.",
        "hc1": uneven.format("HC1"),
        "hc3": uneven.format("HC3"),
        "cluster": f"Errors are clustered by {cluster}: they allow for the rows of one {cluster} to move together.",
        "pooled": "Errors are pooled: they take in the group's own rows, its pool, and the spread between groups.",
        "time_blocks": "Errors are a jackknife over blocks of time: they allow for one time to resemble the next.",
    }
    return col("se_kind").fill_null(design.spec.se).replace_strict(kinds, default=None)


def not_supported(design: Design) -> list[str]:
    return [
        "Any prediction outside a group's own allowed ranges: it is refused.",
        f"That {listed(_names(design), 'or')} causes {design.outcome.name}. The fit is the same if it is the "
        "other way round, or if something else moves both.",
    ]


def not_run(design: Design) -> list[str]:
    spec = design.spec
    if not spec.diagnostics:
        return ["Shape, spread, influence, overfitting, trends and the holdout: diagnostics are off."]
    if design.time:
        return ["Shared trends: time is the only term, so a trend is the point."] * design.only_time
    trends = ["Shared trends and autocorrelation: give time to check them."] * (spec.time is not False)
    return trends + ["The holdout: give time or holdout to test on rows left out of the fit."] * (
        not spec.holdout
    )
