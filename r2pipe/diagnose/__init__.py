"""What the checks measure, and the rules that turn measures into findings."""

import polars as pl

from r2pipe.diagnose import measures
from r2pipe.diagnose.findings import findings, warnings_per_group
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.evidence import Evidence
from r2pipe.passes.records import defined


def diagnose(
    fitted: Fitted, evidence: Evidence, summary: pl.DataFrame, coefficients: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The summary and the coefficients with what the checks add to them, and the findings."""
    spec = fitted.design.spec
    measured = {
        "n_dropped": evidence.totals.n_dropped,
        **measures.of_residuals(fitted, evidence.residuals),
        **measures.of_time_order(fitted, evidence.serial),
        **measures.of_holdout(evidence.holdout),
    }
    summary = summary.with_columns(**{name: defined(values) for name, values in measured.items()})
    summary = summary.cast({"n_dropped": pl.Int64, "holdout_n": pl.Int64})
    coefficients = coefficients.with_columns(verdict=pl.lit(None, pl.String))
    found = findings(spec, summary, coefficients)
    return summary.with_columns(n_warnings=warnings_per_group(spec, found, fitted.size)), coefficients, found
