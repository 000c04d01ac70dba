"""What the page's two tables show of a group, as expressions on the wide rows."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from polars import col

from r2pipe.formulas import quote_formulas
from r2pipe.keys import key_aliases
from r2pipe.report.groups import Groups, main_terms, of
from r2pipe.report.wording import has_width, number, p_value, precise, thousands, written


@dataclass(frozen=True)
class Coefficient:
    """A term's numbers as text. `own` is None without pooling, and `before` without a run to compare."""

    term: str
    estimate: pl.Expr
    low: pl.Expr
    high: pl.Expr
    verdict: pl.Expr
    std_error: pl.Expr
    p: pl.Expr
    own: pl.Expr | None
    before: pl.Expr | None


def coefficients(groups: Groups) -> dict[str, Coefficient]:
    return {name: _coefficient(groups, name) for name in groups.coefficient_names}


def _coefficient(groups: Groups, term: str) -> Coefficient:
    low, high = of(term, "conf_low"), of(term, "conf_high")
    width = pl.when(has_width(low, high)).then(high - low)
    return Coefficient(
        term=term,
        estimate=precise(of(term, "estimate"), width, 3, zeros=True),
        low=precise(pl.when(width > 0).then(low), width, 2, zeros=True),
        high=precise(pl.when(width > 0).then(high), width, 2, zeros=True),
        verdict=pl.when(term != "(intercept)").then(of(term, "verdict")),
        std_error=number(of(term, "std_error"), 2),
        p=p_value(of(term, "p_value")),
        own=number(of(term, "own_estimate")) if groups.design.pool_keys is not None else None,
        before=number(of(term, "before")) if groups.changes is not None else None,
    )


def listing(groups: Groups, coefficients: dict[str, Coefficient]) -> dict[str, Any]:
    """A group's row in the table of groups."""
    design, wide = groups.design, groups.wide
    measures = [
        ("n_obs", "rows", thousands(col("n_obs"))),
        ("r2", "R²", None),
        ("within_r2", "within R²", None),
        ("holdout_vs_naive", "holdout vs naive", None),
        ("holdout_r2", "holdout R²", None),
        ("loo_r2", "leave-one-out R²", None),
    ]
    shown = [coefficients[term.name] for term in design.numeric or main_terms(design)]
    keys = [col(alias) for alias in key_aliases(len(design.keys))]
    return {
        "keys": keys,
        "verdict": col("verdict"),
        "status": col("fit_status"),
        "findings": col("kinds").list.unique(maintain_order=True),
        "changed": col("changes").is_not_null() if groups.changes is not None else None,
        "estimates": [
            {name: getattr(each, name) for name in ("term", "estimate", "low", "high", "verdict")}
            for each in shown
        ],
        "measures": [
            {
                "name": name,
                "label": label,
                "value": written(col(name), 2, zeros=True) if value is None else value,
            }
            for name, label, value in measures
            if wide[name].count()
        ],
        # For the CSV: which keys need a quote before them, and the names with theirs.
        "quoted": [key.map_batches(quote_formulas, pl.String).eq_missing(key).not_() for key in keys],
        "keyNames": quote_formulas(pl.Series(design.spec.by, dtype=pl.String)).to_list(),
        "termNames": quote_formulas(pl.Series([each.term for each in shown])).to_list(),
    }
