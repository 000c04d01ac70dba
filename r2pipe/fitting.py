"""The steps of a fit, in order."""

import numpy as np

from r2pipe import progress
from r2pipe.diagnose import diagnose
from r2pipe.estimate.coefficients import estimates
from r2pipe.guard.stored import guard_tables
from r2pipe.origin import Origin
from r2pipe.passes.checks import residual_pass
from r2pipe.passes.errors import errors
from r2pipe.passes.evidence import gather_evidence
from r2pipe.passes.isolated import isolated_rows
from r2pipe.passes.least_squares import least_squares
from r2pipe.passes.pooling import pool_groups
from r2pipe.passes.prepare import count_rows, scanner_for
from r2pipe.passes.totals import first_pass
from r2pipe.passes.windows import windows
from r2pipe.results import Results, new_run_id, now
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec
from r2pipe.tables import Groups
from r2pipe.tables.coefficients import coefficients
from r2pipe.tables.effects import effects
from r2pipe.tables.pools import pools
from r2pipe.tables.statuses import statuses, worth_solving
from r2pipe.tables.summary import summary
from r2pipe.tables.windows import windows_table


@np.errstate(all="ignore")  # NaN and infinity mark what is undefined, and become NULL in the tables.
def fit_rows(rows: Rows, spec: Spec, origin: Origin | None) -> Results:
    run_id, started_at = new_run_id(), now()

    # Every group: its moments, its least squares, and whether that is a fit.
    scanner = scanner_for(rows, spec)
    design = scanner.design
    scanner, moments, totals = first_pass(scanner, count_rows(scanner, rows))
    wanted = worth_solving(design, moments, totals)
    scanner, fitted = least_squares(scanner, moments, totals, wanted)
    if design.pool_keys is not None:
        fitted = pool_groups(scanner, fitted, wanted & fitted.solution.converged)
    groups = Groups(design, statuses(fitted, totals), scanner.keys, rows.name_keys(scanner.keys, design.keys))

    # The fitted groups: their errors, their windows, and the evidence for the checks.
    scanner, fitted, totals = scanner.take(groups.ok), fitted.take(groups.ok), totals.take(groups.ok)
    residuals = residual_pass(scanner, fitted, totals)
    isolated = isolated_rows(scanner, fitted, residuals.sums.n_isolated)
    found = errors(scanner, fitted, residuals.scores, isolated.moments)
    rolling = windows(scanner, fitted)
    evidence = gather_evidence(scanner, fitted, totals, residuals.sums)
    guard = guard_tables(
        scanner, fitted, moments.take(groups.ok), totals, residuals.sums, isolated.unit_leverages
    )

    progress.announce("Building the tables")
    estimated = estimates(fitted, found.covariance, totals.has_reference(design))
    statistics = summary(fitted, found.covariance, estimated, totals.log_weight)
    terms = coefficients(fitted, estimated, found.with_time, rolling.drift if rolling else None)
    statistics, terms, findings = diagnose(fitted, evidence, statistics, terms)
    levels = effects(fitted, scanner.levels, groups.ok, estimated.unanchored[0])
    tables = groups.tables(
        run_id,
        summary=statistics,
        coefficients=terms,
        findings=findings,
        effects=levels,
        pools=pools(fitted),
        windows=windows_table(design, rolling),
        level_model=levels,
        **guard,
    )
    return Results(design, run_id, started_at, origin, *tables)
