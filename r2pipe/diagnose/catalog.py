"""Every finding's title and cure. A finding's message is its evidence, followed by the cure given here."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    cure: str


# From the gravest to the mildest, which is the order that a group's findings are listed in.
CATALOG = {
    "leakage": Entry(
        "A term is computed from the outcome",
        "Drop the term, or use its earlier value with lag().",
    ),
    "repeated_code": Entry(
        "A value looks like a code for missing data",
        "If it is one, leave it out with where= or nullif().",
    ),
    "wild_outcome": Entry(
        "One outcome is wild",
        "Check the row, and leave it out with where= if it is wrong.",
    ),
    "influential_point": Entry(
        "One row decides the fit",
        "Check the row, and see whether the conclusion holds without it, using where=.",
    ),
    "two_clumps": Entry(
        "Two distant clumps make the R²",
        "Add a term that tells the clumps apart, or fit each with where=.",
    ),
    "shared_trend": Entry(
        "A term cannot be told from a trend",
        "Fit changes, with diff() around the outcome and the terms.",
    ),
    "too_good": Entry(
        "The fit is too good to be true",
        "Drop any term that is derived from the outcome, or known only after it.",
    ),
    "narrow_range": Entry(
        "A term barely varies",
        "Borrow the slope from groups in which the term varies, with pool=, or drop the term.",
    ),
    "zeros_dropped": Entry(
        "The logarithm drops the zeros",
        "Fit the outcome itself or its sqrt(), which keep the zeros.",
    ),
    "wrong_shape": Entry(
        "The relation is not a straight line",
        "Add pow(x, 2) and perhaps pow(x, 3), use ln(), or cap a term that levels off with least() and greatest().",
    ),
    "drift": Entry(
        "A coefficient has changed over time",
        "Fit the recent rows with where=.",
    ),
    "poor_holdout": Entry(
        "The fit misses rows that it has not seen",
        "If the relation has changed, fit the recent rows with where=, or add a term for what changed.",
    ),
    "overfit": Entry(
        "Too many terms for the rows",
        "Drop terms, or share evidence between groups with pool=.",
    ),
    "autocorrelated": Entry(
        "Errors carry over from one time to the next",
        "Add the outcome's lag() as a term, or a missing trend or season.",
    ),
    "uneven_spread": Entry(
        "The errors are uneven in size",
        "Give the noisier rows less weight with weight=, or fit ln() of the outcome.",
    ),
    "no_std_error": Entry(
        "A coefficient has no standard error",
        'Give cluster= a finer column, use se="hc3" if the rows are independent, or drop the term.',
    ),
    "small_sample": Entry(
        "Too few rows",
        "Share evidence between groups with pool=, or skip such groups with min_rows=.",
    ),
    "collinear": Entry(
        "Terms move together",
        "To read the coefficient, drop or combine the overlapping terms.",
    ),
    "aliased_term": Entry(
        "A term has no estimate",
        "Drop the term, or borrow its slope from other groups with pool=.",
    ),
    "missing_reference": Entry(
        "The reference level is missing",
        "In categorical=, name a reference level that every group has.",
    ),
    "rows_dropped": Entry(
        "Rows were left out",
        "Say which rows you mean with where=. If a gap stands for a known value, fill it with coalesce().",
    ),
    "several_times": Entry(
        "It is unclear which column is the time",
        "Name one with time=, or say time=False if order means nothing.",
    ),
    "small_pool": Entry(
        "The pool is too small to learn from",
        "Pool by fewer columns, or over all groups with pool=True.",
    ),
    "borrowed_slope": Entry(
        "A slope is borrowed from the pool",
        "Read it as the pool's slope. Without pool=, the group shows only what its own rows say.",
    ),
    "sign_flip": Entry(
        "A sign flips once the effects are in",
        "Keep absorb= to learn what goes with a change within a level.",
    ),
    "r2_from_effects": Entry(
        "The R² comes from the effects",
        "Judge the terms by within_r2.",
    ),
    "low_r2_clear_effect": Entry(
        "A clear effect despite a low R²",
        "Keep the model.",
    ),
}
