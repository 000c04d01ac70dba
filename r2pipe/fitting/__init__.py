"""From rows to result tables: scan (SQL), solve (NumPy), then statistics and findings (Polars)."""

import numpy as np
import polars as pl

from r2pipe import binding, expressions, progress
from r2pipe.design import Design
from r2pipe.errors import DataError, EngineError, UsageError
from r2pipe.fitting import guard
from r2pipe.fitting.arrays import Index
from r2pipe.fitting.coefficients import coefficients
from r2pipe.fitting.findings import findings
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.holdout import holdout_passes
from r2pipe.fitting.levels import with_levels
from r2pipe.fitting.residuals import residual_pass
from r2pipe.fitting.scan import Scanner, spread_over
from r2pipe.fitting.serial import serial_pass
from r2pipe.fitting.solve import solve
from r2pipe.fitting.statistics import statistics
from r2pipe.fitting.statuses import statuses, worth_solving
from r2pipe.fitting.totals import Totals, first_pass
from r2pipe.origin import Origin
from r2pipe.results import Results, new_run_id, now
from r2pipe.schemas.results import Coefficients, Findings, Ranges, Scoring, Summary, Table
from r2pipe.sources.rows import Rows
from r2pipe.spec import Spec


def fit_rows(rows: Rows, spec: Spec, origin: Origin | None) -> Results:
    started_at = now()
    scanner = scanner_for(rows, spec)
    totals = first_pass(scanner)
    if not totals.n_dropped.size:
        unmet = f" that meet the condition {spec.where}" if spec.where else ""
        raise DataError(f"There are no rows in {rows.label}{unmet}, so there is nothing to fit.")
    # NaN and infinity mark what is undefined, and become NULL in the tables.
    with np.errstate(all="ignore"):
        tables = _tables(
            scanner, totals, rows.name_keys(totals.keys, scanner.design.keys), run_id := new_run_id()
        )
    return Results(scanner.design, run_id, started_at, origin, *tables)


def scanner_for(rows: Rows, spec: Spec, design: Design | None = None) -> Scanner:
    """A scanner of the rows that `spec` selects, under a new design or one fitted on these rows before."""
    engine, binder = rows.engine, binding.Binder(rows.types)
    bound = binding.bind(spec, binder)
    source = engine.render(
        "fit/source",
        relation=rows.relation,
        columns=binder.columns.values(),
        where=binder.condition(spec.where),
        holdout=binder.condition(spec.holdout),
        hashed_share=0 if spec.time else spec.holdout_share,
        hashed=rows.types,
    )
    conditions = [text for text in (spec.where, spec.holdout) if isinstance(text, str)]
    if conditions:
        try:
            engine.describe(source)
        except EngineError as error:
            raise UsageError(f"Cannot apply the condition {' or '.join(conditions)}: {error}") from error
    if not rows.stable or any(
        expressions.is_volatile(expressions.parse(c, list(rows.types))) for c in conditions
    ):
        progress.announce(f"Reading {rows.label}")
        source = f"SELECT * FROM {engine.materialize(source)}"
    design = design or with_levels(Scanner(engine, source, bound))
    if not design.predictors:
        names = ", ".join(spec.categorical)
        raise DataError(f"The usable rows have fewer than two levels of {names}, so there is no term to fit.")
    return Scanner(engine, source, design)


def _tables(scanner: Scanner, totals: Totals, keys: pl.DataFrame, run_id: str) -> list[pl.DataFrame]:
    design, spec = scanner.design, scanner.design.spec
    solution = solve(
        totals.moments,
        totals.shift,
        totals.extent(design),
        totals.min_weight,
        wanted=worth_solving(design, totals),
        intercept=spec.intercept,
        rescan=scanner.among(totals.keys).moments,
    )
    groups = statuses(design, totals, solution)
    ok = np.flatnonzero(groups["cause"].to_numpy() == 0)
    every = ok.size == groups.height
    fitted = Fitted(design, solution if every else solution.take(ok))
    low, high = totals.low[:, ok], totals.high[:, ok]

    scanner = scanner.among(totals.keys[ok])
    residuals = residual_pass(scanner, fitted)
    serial = serial_pass(scanner, fitted)
    holdout = holdout_passes(scanner, fitted, serial["cutoff"])

    progress.announce("Building the tables")
    terms = coefficients(fitted, residuals.sandwich, high)
    measures = {**serial, **holdout, "log_weight": totals.log_weight[ok]}
    stats = statistics(fitted, terms, residuals, measures)
    found = findings(spec, stats.with_columns(n_dropped=totals.n_dropped[ok]), terms)
    warned = found.filter(severity="warning")["gid"].to_numpy()
    counts = pl.Series(np.bincount(warned, minlength=ok.size))
    stats = stats.with_columns(n_warnings=counts if spec.diagnostics else pl.lit(None, pl.Int64))

    def for_every_group(frame: pl.DataFrame) -> pl.DataFrame:
        return (frame if every else spread_over(frame, ok, groups.height)).hstack(groups)

    def finish(
        table: type[Table], frame: pl.DataFrame, keys: pl.DataFrame, at: Index | None = None
    ) -> pl.DataFrame:
        return table.conform(frame.with_columns(run_id=pl.lit(run_id)), keys if at is None else keys[at])

    def per_group(table: type[Table], frame: pl.DataFrame) -> pl.DataFrame:
        return finish(table, frame, keys, ok[frame["gid"].to_numpy()])

    scoring = for_every_group(guard.scoring(fitted, low, high, stats))
    return [
        finish(Summary, for_every_group(stats), keys),
        per_group(Coefficients, terms),
        per_group(Ranges, guard.ranges(design, low, high)),
        per_group(Findings, found),
        finish(Scoring, scoring.with_columns(signature=pl.lit(design.signature)), totals.keys),
    ]
