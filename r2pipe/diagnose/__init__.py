"""Findings and verdicts. Each module measures one kind of trouble, and holds the rules that judge it."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose import (
    autocorrelation,
    coefficients,
    effects,
    facts,
    gaps,
    leakage,
    outliers,
    pooling,
    rows,
    shape,
    trends,
    unseen,
)
from r2pipe.diagnose.findings import apply_rules
from r2pipe.diagnose.rule import Measures
from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.records import defined

# A rule can give way only to those before it, and the last one reads which coefficients are suspect.
RULES = (
    *gaps.RULES,
    *outliers.RULES,
    *trends.RULES,
    *autocorrelation.RULES,
    *leakage.RULES,
    *shape.RULES,
    *unseen.RULES,
    *rows.RULES,
    *effects.RULES,
    *pooling.RULES,
    *coefficients.RULES,
)


def diagnose(
    fitted: Fitted, evidence: Evidence, summary: pl.DataFrame, terms: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The summary and the coefficients with what the checks add to them, and the findings."""
    design = fitted.design
    measures = _measures(fitted, evidence)
    of_terms = facts.of_terms(design)
    summary = summary.with_columns(
        **{name: defined(values) for name, values in measures.items() if values.ndim == 1},
        **facts.of_model(design),
        n_dropped=evidence.totals.n_dropped,
        n_unanchored=terms["unanchored"].to_numpy().reshape(fitted.size, of_terms.height).sum(axis=1),
    ).with_columns(col("n_dropped", "holdout_n").cast(pl.Int64))
    measured_terms = terms.with_columns(
        *of_terms[np.tile(np.arange(of_terms.height), fitted.size)],
        **{name: _by_coefficient(fitted, values) for name, values in measures.items() if values.ndim == 2},
        row=pl.int_range(pl.len()),
    )

    found, verdicts = apply_rules(RULES, summary, measured_terms)
    n_warnings = np.bincount(found.filter(severity="warning")["gid"], minlength=fitted.size)
    # Without diagnostics, a count of 0 would claim that the checks had run.
    summary = summary.with_columns(n_warnings=n_warnings if design.spec.diagnostics else None)
    return summary, terms.with_columns(verdicts), found


def _measures(fitted: Fitted, evidence: Evidence) -> Measures:
    checks = [coefficients.measure, outliers.measure, trends.measure, unseen.measure]
    if fitted.design.spec.diagnostics and fitted.size:
        checks += [rows.measure, gaps.measure, shape.measure, leakage.measure]
    return {name: values for check in checks for name, values in check(fitted, evidence).items()}


def _by_coefficient(fitted: Fitted, values: Floats) -> pl.Series:
    """A measure of the leading terms, with NULL for the intercept and the other terms."""
    padding = (int(facts.has_intercept(fitted.design)), fitted.n_terms - len(values))
    return defined(np.pad(values, (padding, (0, 0)), constant_values=np.nan).T.ravel())
