"""Whether the residuals bend, and whether their size changes along the fitted value."""

from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose import added
from r2pipe.diagnose.rule import ITS_TERM, SIGNIFICANCE, Measures, Rule, added_terms_test, value
from r2pipe.diagnose.wording import either, percent
from r2pipe.estimate.arrays import Floats, t_quantile
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import CurveSums
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import curves_along_terms

MATERIAL_CURVE = 0.1


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    square_share, curve_share = _curve_shares(fitted, evidence.residuals)
    return {
        "square_share": square_share,
        "curve_share": curve_share,
        **_bent_term(fitted, evidence, curve_share),
        "spread_share": _spread_share(fitted, evidence),
    }


def _curve_shares(fitted: Fitted, sums: CurveSums) -> Floats:
    """Ramsey's RESET: the share of the residual that f² explains, and that f² and f³ do."""
    shares = np.cumsum(added.add_powers(fitted, sums).gains ** 2, axis=0)
    return np.where((fitted.ss_res > 0) & (fitted.df_resid > 2), np.minimum(shares, 1), np.nan)


def _bent_term(fitted: Fitted, evidence: Evidence, curve_share: Floats) -> Measures:
    """Marks the term whose own curve explains the most, if that is at least half of the bend."""
    n_numeric = len(fitted.design.numeric)
    shares = np.zeros((n_numeric, fitted.size))
    if fitted.n_terms == 1:
        shares[:] = curve_share
    else:
        # Among few rows a large share comes by chance. No bend is significant with a smaller F than this.
        f_value = curve_share / (1 - curve_share) * (fitted.df_resid - 1)
        bends = (curve_share > MATERIAL_CURVE) & (
            f_value > t_quantile(fitted.df_resid - 1, 1 - SIGNIFICANCE) ** 2
        )
        terms, groups = np.nonzero(bends & ~fitted.solution.aliased[:n_numeric])
        if groups.size:
            some = fitted.take(groups)
            sums = curves_along_terms(evidence.scanner.take(groups), some, terms)
            shares[terms, groups] = np.nan_to_num(_curve_shares(some, sums)[1])
    bent = (shares == shares.max(axis=0, initial=0)) & (shares > curve_share / 2)
    return {"bent": bent.astype(float), "n_bent": bent.sum(axis=0).astype(float)}


def _spread_share(fitted: Fitted, evidence: Evidence) -> Floats:
    """The share of the variation in the errors' sizes that f and f² explain."""
    sums, n = evidence.residuals, fitted.solution.n
    size, size_f, size_f2 = sums.sizes
    f, f2, f3, f4 = sums.plain_powers
    linear, cross, along_f = added.remainder(f2, f * f / n), f3 - f * f2 / n, size_f - size * f / n
    quadratic = added.remainder(f4, f2 * f2 / n + cross**2 / linear)
    along_f2 = size_f2 - size * f2 / n - cross / linear * along_f
    explained = along_f**2 / linear + np.nan_to_num(along_f2**2 / quadratic)
    return np.where(fitted.ss_res > 0, explained / added.remainder(sums.size_square, size**2 / n), np.nan)


# Errors that carry over in time wander, and along a slow term that looks like a curve. So the test counts as
# many rows as are independent, by the correlation that would be left once the curve was fitted.
_CARRY_OVER = (1 - col("durbin_watson") / 2 / (1 - value)).clip(0) * col("max_persistence").clip(0)
_INDEPENDENT = ((1 - _CARRY_OVER) / (1 + _CARRY_OVER)).fill_nan(1).fill_null(1)
_BEND_TEST = 2 * pl.min_horizontal(
    added_terms_test(col("square_share"), 1, (col("df_resid") - 1) * _INDEPENDENT),
    added_terms_test(value, 2, (col("df_resid") - 2) * _INDEPENDENT),
)
# A curve that explains less than one row does is that row's doing, and so is one that bends to reach a far row.
_NOT_ONE_ROW = (col("curve_share") > col("worst_share")) & (
    (col("term_cooks_d") <= col("cooks_limit")) | (col("max_leverage") < 0.8)
)


def _bend(along: pl.Expr) -> pl.Expr:
    return pl.format(
        "The residuals bend along {}: {} accounts for {} of what the model misses.",
        along,
        either(col("square_share") > value / 2, "a curve", "an S-curve"),
        percent(value),
    )


BENT_TERM = Rule(
    code="wrong_shape",
    scope="term",
    value=col("curve_share"),
    threshold=MATERIAL_CURVE,
    also=_NOT_ONE_ROW & (col("bent") > 0),
    p_value=_BEND_TEST,
    unless=("repeated_code", "two_clumps"),
    undermines=ITS_TERM,
    evidence=_bend(col("term")),
)

BENT_FIT = replace(
    BENT_TERM,
    scope="group",
    also=_NOT_ONE_ROW & (col("n_bent") == 0),
    undermines=True,
    evidence=_bend(pl.lit("the fitted value")) + " No one term shows it, so terms may multiply.",
)

_CLASSICAL = col("se_method") == "classical"

UNEVEN_SPREAD = Rule(
    code="uneven_spread",
    value=col("spread_share"),
    threshold=0.05,
    p_value=added_terms_test(value, 2, col("n") - 3),
    unless=("repeated_code", "wild_outcome", "influential_point", "wrong_shape"),
    warning=_CLASSICAL,
    undermines=_CLASSICAL,
    evidence=pl.format(
        "The size of the errors changes with the fitted value, which accounts for {} of its variation. "
        "Prediction intervals are too wide for some rows and too narrow for others. {}",
        percent(value),
        either(
            _CLASSICAL,
            'Classical standard errors do not allow for it, as those of se="auto" do.',
            "The standard errors allow for it.",
        ),
    ),
)

RULES = (BENT_TERM, BENT_FIT, UNEVEN_SPREAD)
