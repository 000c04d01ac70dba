"""Decides which groups are fitted, and says why the others are not."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Mask
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.moments import Moments
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.totals import Totals
from r2pipe.terms.design import Design


def worth_solving(design: Design, moments: Moments, totals: Totals) -> Mask:
    """With pooling, one row is enough: a group too small to show that its outcome is constant can borrow."""
    enough, varies = moments.n >= _fewest_rows(design), ~totals.extent(design).constant()[-1]
    thin = ~enough & (moments.n >= max(design.spec.min_rows, 1)) & (design.pool_keys is not None)
    wanted: Mask = (enough & varies) | thin
    return wanted


def _fewest_rows(design: Design) -> int:
    return max(design.spec.min_rows, 2 + design.spec.intercept)


def statuses(fitted: Fitted, totals: Totals) -> pl.DataFrame:
    """fit_status, fit_reason, n_obs and n_dropped of every group. The first cause that applies wins."""
    design, solution = fitted.design, fitted.solution
    spec, n = design.spec, solution.n
    rows = pl.format(
        "{} usable row{}", "n_obs", pl.when(pl.col("n_obs") == 1).then(pl.lit("")).otherwise(pl.lit("s"))
    )
    causes: list[tuple[Mask, str, pl.Expr]] = [
        (n < spec.min_rows, "too_few_rows", rows + f", and min_rows is {spec.min_rows}"),
        (n < _fewest_rows(design), "too_few_rows", rows + ", too few to leave a residual"),
        (totals.extent(design).constant()[-1], "constant_outcome", pl.lit(f"{spec.y} does not vary")),
        (
            ~solution.converged,
            "numeric_failure",
            pl.lit("the values are too large or too small to square; rescale them"),
        ),
        (
            solution.rank == 0,
            "no_usable_predictor",
            pl.lit("no term varies" + f" within a level of {spec.absorb}" * bool(spec.absorb)),
        ),
        (fitted.df_resid <= 0, "too_few_rows", rows + ", no more than the coefficients"),
    ]
    cause = np.select([applies for applies, _, _ in causes], range(1, len(causes) + 1))
    if isinstance(fitted, PooledFit):
        cause[fitted.pooling.pooled] = 0
    reason = (
        pl.coalesce(pl.when(pl.col("cause") == i).then(causes[i - 1][2]) for i in np.unique(cause) if i)
        if cause.any()
        else pl.lit(None, pl.String)
    )
    return pl.DataFrame(
        {
            "cause": cause,
            "fit_status": pl.Series(["ok", *(status for _, status, _ in causes)]).gather(cause),
            "n_obs": n.astype(np.int64),
            "n_dropped": totals.n_dropped.astype(np.int64),
        }
    ).with_columns(fit_reason=reason)
