"""From rows to result tables: scan (SQL), solve (NumPy), then statistics and findings (Polars)."""

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.errors import DataError
from r2pipe.fitting import guard
from r2pipe.fitting.arrays import Index
from r2pipe.fitting.coefficients import coefficients
from r2pipe.fitting.findings import findings, warnings_per_group
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.holdout import holdout_passes
from r2pipe.fitting.prepare import scanner_for
from r2pipe.fitting.residuals import residual_pass
from r2pipe.fitting.scan import Scanner, spread_over
from r2pipe.fitting.serial import serial_pass
from r2pipe.fitting.solve import solve
from r2pipe.fitting.statistics import statistics
from r2pipe.fitting.statuses import statuses, worth_solving
from r2pipe.fitting.totals import Totals, first_pass
from r2pipe.origin import Origin
from r2pipe.results import Results, new_run_id, now
from r2pipe.schemas.results import Coefficients, Findings, Ranges, Summary
from r2pipe.schemas.scoring import Scoring
from r2pipe.schemas.table import Table
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec


@np.errstate(all="ignore")  # NaN and infinity mark what is undefined, and become NULL in the tables.
def fit_rows(rows: Rows, spec: Spec, origin: Origin | None) -> Results:
    run_id, started_at = new_run_id(), now()
    totals = first_pass(scanner_for(rows, spec))
    scanner, design = totals.scanner, totals.scanner.design
    if not totals.n_dropped.size:
        unmet = f" that meet the condition {spec.where}" if spec.where else ""
        raise DataError(f"There are no rows in {rows.label}{unmet}, so there is nothing to fit.")

    solution = solve(
        totals.moments,
        totals.shift,
        totals.extent(design),
        totals.min_weight,
        wanted=worth_solving(design, totals),
        intercept=spec.intercept,
        rescan=scanner.moments,
    )
    groups = statuses(design, totals, solution)
    ok = np.flatnonzero(groups["fit_status"] == "ok")
    fitted = Fitted(design, solution if ok.size == groups.height else solution.take(ok))
    frames = _describe(scanner.take(ok), fitted, totals, ok)
    keys = rows.name_keys(totals.keys, design.keys)

    def finished(table: type[Table]) -> pl.DataFrame:
        frame = frames[table]
        if "gid" in frame.columns:
            return table.conform(frame.with_columns(run_id=pl.lit(run_id)), keys[ok[frame["gid"].to_numpy()]])
        # The other tables have a row for every group, fitted or not.
        frame = frame if ok.size == groups.height else spread_over(frame, ok, groups.height)
        frame = frame.with_columns(*groups, run_id=pl.lit(run_id), signature=pl.lit(design.signature))
        return table.conform(frame, totals.keys if table is Scoring else keys)

    return Results(design, run_id, started_at, origin, *map(finished, frames))


def _describe(scanner: Scanner, fitted: Fitted, totals: Totals, ok: Index) -> dict[type[Table], pl.DataFrame]:
    """Each table's rows for the fitted groups: one for each, or else with a `gid` to say whose they are."""
    design, low, high = fitted.design, totals.low[:, ok], totals.high[:, ok]
    residuals = residual_pass(scanner, fitted)
    serial = serial_pass(scanner, fitted, totals.n_timed[ok])
    holdout = holdout_passes(scanner, fitted, serial["cutoff"])

    progress.announce("Building the tables")
    terms = coefficients(fitted, residuals.sandwich, high)
    stats = statistics(fitted, terms, residuals, {**serial, **holdout, "log_weight": totals.log_weight[ok]})
    found = findings(design.spec, stats.with_columns(n_dropped=totals.n_dropped[ok]), terms)
    return {
        Summary: stats.with_columns(n_warnings=warnings_per_group(design.spec, found, fitted.size)),
        Coefficients: terms,
        Ranges: guard.ranges(design, low, high),
        Findings: found,
        Scoring: guard.scoring(fitted, low, high, stats),
    }
