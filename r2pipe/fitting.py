"""The steps of a fit, in order."""

import numpy as np

from r2pipe import progress
from r2pipe.diagnose import diagnose
from r2pipe.estimate.coefficients import estimates
from r2pipe.estimate.covariance import se_kind
from r2pipe.guard import stored
from r2pipe.origin import Origin
from r2pipe.passes.checks import residual_pass
from r2pipe.passes.errors import errors
from r2pipe.passes.evidence import gather_evidence
from r2pipe.passes.isolated import isolated_rows
from r2pipe.passes.least_squares import least_squares
from r2pipe.passes.prepare import count_rows, scanner_for
from r2pipe.passes.totals import first_pass
from r2pipe.results import Results, new_run_id, now
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.tables import Groups
from r2pipe.tables.coefficients import coefficients
from r2pipe.tables.effects import effects
from r2pipe.tables.statuses import statuses, worth_solving
from r2pipe.tables.summary import summary


@np.errstate(all="ignore")  # NaN and infinity mark what is undefined, and become NULL in the tables.
def fit_rows(rows: Rows, spec: Spec, origin: Origin | None) -> Results:
    run_id, started_at = new_run_id(), now()

    # Every group: its moments, its least squares, and whether that is a fit.
    scanner = scanner_for(rows, spec)
    design = scanner.design
    scanner, moments, totals = first_pass(scanner, count_rows(scanner, rows))
    scanner, fitted = least_squares(scanner, moments, totals, worth_solving(design, moments, totals))
    keys = rows.name_keys(scanner.keys, design.keys)
    groups = Groups(statuses(fitted, totals), scanner.keys, keys, run_id, design.signature)

    # The fitted groups: their errors, and the evidence for the checks.
    scanner, fitted, totals = scanner.take(groups.ok), fitted.take(groups.ok), totals.take(groups.ok)
    sandwich = kind if (kind := se_kind(design)) in ("hc1", "hc3") else None
    residuals = residual_pass(scanner, fitted, totals, checks=spec.diagnostics, sandwich=sandwich)
    isolated = isolated_rows(scanner, fitted, residuals.sums.n_isolated)
    found = errors(scanner, fitted, residuals.scores, isolated.moments)
    evidence = gather_evidence(scanner, fitted, totals, residuals.sums)

    progress.announce("Building the tables")
    estimated = estimates(fitted, found.covariance, totals.has_reference(design))
    statistics, terms, findings = diagnose(
        fitted,
        evidence,
        summary(fitted, found.covariance, estimated, totals.log_weight),
        coefficients(fitted, estimated, found.with_time),
    )
    levels = (
        effects(fitted, scanner.levels.table, groups.ok, estimated.unanchored[0]) if scanner.levels else None
    )
    tables = groups.tables(
        summary=statistics,
        coefficients=terms,
        ranges=stored.ranges(design, totals),
        findings=findings,
        model=stored.scoring(fitted, totals, residuals.sums, isolated.unit_leverages),
        effects=levels,
        level_model=levels,
    )
    return Results(design, run_id, started_at, origin, *tables)
