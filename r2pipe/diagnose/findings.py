"""Applies the rules to every fitted group and term."""

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.rules import RULES, SIGNIFICANCE, Rule
from r2pipe.passes.records import nulls
from r2pipe.schemas.results import Findings
from r2pipe.spec import Spec


def findings(spec: Spec, statistics: pl.DataFrame, coefficients: pl.DataFrame) -> pl.DataFrame:
    """The findings table, with `gid` for the group."""
    per_group = coefficients.height // max(statistics.height, 1)
    unanchored = coefficients["unanchored"].to_numpy().reshape(statistics.height, per_group).sum(axis=1)
    scopes = {
        "group": statistics.with_columns(
            gid=pl.int_range(pl.len()),
            term=pl.lit(None, pl.String),
            n_unanchored=unanchored,
            robust=spec.se != "classical",
        ),
        "term": coefficients.with_columns(r2=statistics["r2"].gather(coefficients["gid"])),
    }
    fired = {
        name: frame.select(**{str(i): _fires(rule) for i, rule in enumerate(RULES) if rule.scope == name})
        for name, frame in scopes.items()
    }
    found = [
        _describe(rule, scopes[rule.scope].lazy().filter(rows))
        for i, rule in enumerate(RULES)
        if (rows := fired[rule.scope][str(i)]).any()
    ]
    if not found:
        return pl.DataFrame(schema={"gid": pl.Int64, **Findings.dtypes()})
    return pl.concat(found).sort("gid", maintain_order=True).collect()


def warnings_per_group(spec: Spec, found: pl.DataFrame, groups: int) -> pl.Series:
    """NULL without diagnostics, where 0 would claim that the checks had run."""
    if not spec.diagnostics:
        return nulls(groups, pl.Int64)
    return pl.Series(np.bincount(found.filter(severity="warning")["gid"], minlength=groups))


def _fires(rule: Rule) -> pl.Expr:
    value = rule.value.cast(pl.Float64)
    passes = value > rule.threshold if rule.side == "above" else value < rule.threshold
    return passes if rule.also is None else passes & rule.also


def _describe(rule: Rule, rows: pl.LazyFrame) -> pl.LazyFrame:
    rows = rows.with_columns(value=rule.value.cast(pl.Float64))
    if rule.p_value is not None:
        rows = rows.filter(rule.p_value < SIGNIFICANCE)
    return rows.select(
        "gid",
        code=pl.lit(rule.code),
        severity=pl.when(rule.warning).then(pl.lit("warning")).otherwise(pl.lit("info")),
        term=col("term"),
        value=col("value"),
        threshold=pl.lit(rule.threshold, pl.Float64),
        message=rule.message,
    )
