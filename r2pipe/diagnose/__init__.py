"""Findings and verdicts. Each module measures one kind of trouble, and holds the rules that judge it."""

import numpy as np
import polars as pl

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
from r2pipe.diagnose.findings import Inputs, apply_rules
from r2pipe.diagnose.rule import Measures
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.records import defined
from r2pipe.schemas.results import Summary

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
    design, of_terms = fitted.design, facts.of_terms(fitted.design)
    measures = _measures(fitted, evidence) | {
        "n_dropped": evidence.totals.n_dropped,
        "n_unanchored": terms["unanchored"].to_numpy().reshape(fitted.size, of_terms.height).sum(axis=1),
    }
    published = {name: defined(measures[name]) for name in Summary.dtypes() if name in measures}
    summary = summary.with_columns(**published).cast({"n_dropped": pl.Int64, "holdout_n": pl.Int64})

    groups = summary.with_columns(**facts.of_model(design))
    found, verdicts = apply_rules(RULES, Inputs(groups, terms, of_terms, fitted.n_terms, measures))
    n_warnings = np.bincount(found.filter(severity="warning")["gid"], minlength=fitted.size)
    # Without diagnostics, a count of 0 would claim that the checks had run.
    summary = summary.with_columns(n_warnings=n_warnings if design.spec.diagnostics else None)
    return summary, terms.with_columns(verdicts), found


def _measures(fitted: Fitted, evidence: Evidence) -> Measures:
    checks = [coefficients.measure, outliers.measure, trends.measure, unseen.measure]
    if fitted.design.spec.diagnostics and fitted.size:
        checks += [rows.measure, gaps.measure, shape.measure, leakage.measure]
    return {name: values for check in checks for name, values in check(fitted, evidence).items()}
