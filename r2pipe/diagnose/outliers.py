"""Single rows that are wild, or that decide the fit."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rule import ITS_TERM, Measures, Rule, value
from r2pipe.diagnose.wording import datum, number, shown_values
from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.followups import OddRows, odd_rows

# Distances from the other rows' fit, in their standard errors. Sound lognormal errors pass the second in 2%
# of groups, whatever their size, and the first too often for it to be more than a note.
FAR, WILD = 8, 18
# The shares of the residual sum of squares that such a row must also hold.
FAR_SHARE, WILD_SHARE = 0.25, 0.5
# A coefficient with more than this share of its variance from a row of leverage 1 rests on it.
MIN_RELIANCE = 1e-6


def measure(fitted: Fitted, evidence: Evidence) -> Measures:
    sums, df, noisy = evidence.residuals, fitted.df_resid, fitted.ss_res > 0
    share = np.where(noisy & (df > 1), np.minimum(sums.worst_share, 1 - 1e-12), np.nan)
    distance = np.sqrt((df - 1) * share / (1 - share))
    cooks_d = np.where(noisy, sums.term_influence * df / (fitted.rank + fitted.design.has_intercept), np.nan)
    # The usual limit of 1 is passed by a quarter of sound groups of 8 rows, and by one in ten of 12.
    cooks_limit = np.where((distance > WILD) & (df > 3), 1, 1 + (15 / df) ** 2)
    influential, far = cooks_d > cooks_limit, (distance > FAR) & (share > FAR_SHARE) & (df > 3)
    isolated = fitted.design.spec.diagnostics & (sums.n_isolated > 0)
    measures = {
        "max_leverage": np.where(isolated, 1.0, sums.max_leverage),
        "max_cooks_d": np.where(noisy, sums.influence * df / fitted.n_coefficients, np.nan),
        "term_cooks_d": cooks_d,
        "cooks_limit": cooks_limit,
        "worst_share": share,
        "worst_distance": np.where(far, distance, np.nan),
    }
    if (groups := np.flatnonzero(influential | far | isolated)).size:
        rows = odd_rows(
            evidence.scanner.take(groups),
            fitted.take(groups),
            influence=np.where(influential, sums.term_influence, np.nan)[groups],
            share=np.where(far & ~influential, sums.worst_share, np.nan)[groups],
        )
        measures |= _of_rows(fitted, groups[rows.gid.astype(np.intp)], rows)
    return measures


def _of_rows(fitted: Fitted, groups: Index, rows: OddRows) -> Measures:
    """`groups` has the group of each row."""
    sensitivity = fitted.sensitivity[1:, 1:, groups]
    # How far each slope moves, in standard errors, when the row's outcome moves by one σ.
    pull = np.abs(np.einsum("cjr,jr->cr", sensitivity, rows.coordinates)) / np.linalg.norm(
        sensitivity, axis=1
    )
    isolated = rows.isolated > 0
    rests = np.zeros((fitted.size, fitted.n_terms), dtype=bool)
    np.logical_or.at(rests, groups[isolated], pull.T[isolated] ** 2 > MIN_RELIANCE)

    # Of several rows that are equally odd, the one with the largest outcome is named.
    order = np.lexsort((rows.expected, rows.outcome))
    order = order[~isolated[order]][::-1]
    named, first = np.unique(groups[order], return_index=True)

    def of_named(values: Floats) -> Floats:
        by_group = np.full((*values.shape[:-1], fitted.size), np.nan)
        by_group[..., named] = values[..., order[first]]
        return by_group

    outcome, expected = shown_values([fitted.design.outcome] * 2, np.stack([rows.outcome, rows.expected]))
    move = of_named(pull * np.abs(rows.error)) * np.sqrt(fitted.df_resid)
    return {
        "odd_outcome": of_named(outcome),
        "odd_expected": of_named(expected),
        "odd_term": of_named(shown_values(fitted.design.predictors, rows.terms)),
        "odd_move": move,
        "odd_largest_move": np.nan_to_num(move).max(axis=0),
        "rests_on_row": rests.T.astype(float),
        "n_resting": rests.sum(axis=1).astype(float),
        "n_numeric_resting": rests[:, : len(fitted.design.numeric)].sum(axis=1).astype(float),
    }


_WILD = (col("worst_distance") > WILD) & (col("worst_share") > WILD_SHARE)
# Where the row is one of several that pull hard, as in a noisy subset, robust errors already allow for them.
_DECIDES = (col("odd_move") * col("classical_error") > 0.85 * col("std_error")).fill_null(True)

INFLUENTIAL_POINT = Rule(
    code="influential_point",
    scope="term",
    value=col("term_cooks_d"),
    threshold=col("cooks_limit"),
    also=(col("odd_move") == col("odd_largest_move")) & (_WILD | _DECIDES),
    unless=("repeated_code",),
    undermines=_WILD | ITS_TERM | (col("odd_move") > 1),
    evidence=pl.format(
        "The row with {} = {}{} moves the fit by itself (Cook's distance {}). The other rows predict {} for it.",
        "outcome",
        datum(col("odd_outcome")),
        pl.when("numeric")
        .then(pl.format(" and {} = {}", "shown_name", datum(col("odd_term"))))
        .otherwise(pl.lit("")),
        number(value),
        number(col("odd_expected")),
    ),
)

ISOLATED_ROW = Rule(
    code="influential_point",
    value=col("max_leverage"),
    threshold=0.99999999,
    also=col("n_resting") > 0,
    # A rare level of a category takes nothing from the other coefficients.
    warning=col("n_numeric_resting") > 0,
    undermines=col("rests_on_row") > 0,
    evidence=pl.lit(
        "A coefficient rests on a single row (leverage 1), such as a lone extreme value or a category's only "
        "row. No other row can check it, so it has no jackknife error, and the group no leave-one-out error."
    ),
)

WILD_OUTCOME = Rule(
    code="wild_outcome",
    value=col("worst_distance"),
    threshold=FAR,
    also=col("term_cooks_d") <= col("cooks_limit"),
    unless=("repeated_code",),
    warning=_WILD,
    undermines=_WILD,
    evidence=pl.format(
        "One row has {} = {}, where the other rows predict {}. That is {} standard errors away.",
        "outcome",
        datum(col("odd_outcome")),
        number(col("odd_expected")),
        number(value),
    ),
)

RULES = (INFLUENTIAL_POINT, ISOLATED_ROW, WILD_OUTCOME)
