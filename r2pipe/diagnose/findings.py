"""Applies the rules to every fitted group and term."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.catalog import CATALOG
from r2pipe.diagnose.rule import BORROWED, CLEAR, SIGNIFICANCE, Rule
from r2pipe.passes.records import nulls
from r2pipe.schemas.results import Findings

NO_FINDINGS = {"gid": pl.Int64, **Findings.dtypes()}


def apply_rules(
    rules: Sequence[Rule], groups: pl.DataFrame, terms: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """The findings, gravest first within each `gid`, and the verdict on each row of `terms`."""
    groups = groups.with_columns(gid=pl.int_range(pl.len()), term=pl.lit(None, pl.String))
    # A p-value is doubtful at twice the most that Benjamini and Hochberg's method lets a clear term have.
    terms = terms.with_columns(
        suspect=False, doubtful=2 * CLEAR * (col("q_value") < CLEAR).mean().over("term")
    )
    found: list[pl.DataFrame] = []
    for rule in rules:
        rows = _fired(rule, groups if rule.scope == "group" else terms, groups, found)
        if rows.height:
            found.append(_describe(rule, rows))
            terms = terms.with_columns(col("suspect") | _undermined(rule, rows, terms, groups))
    findings = pl.concat(found or [pl.DataFrame(schema=NO_FINDINGS)])
    findings = findings.unique(["gid", "code", "term"], keep="first", maintain_order=True)
    gravity = col("code").cast(pl.Enum(list(CATALOG)))
    return findings.sort("gid", gravity, maintain_order=True), _verdicts(terms, groups)


def _with_inputs(rows: pl.DataFrame, groups: pl.DataFrame, *expressions: object) -> pl.DataFrame:
    """The rows with all that the expressions read: from their group, or NULL if it was not measured."""
    names = {name for each in expressions if isinstance(each, pl.Expr) for name in each.meta.root_names()}
    return rows.with_columns(
        groups[name].gather(rows["gid"]) if name in groups else nulls(rows.height).alias(name)
        for name in names.difference(rows.columns)
    )


def _fired(
    rule: Rule, rows: pl.DataFrame, groups: pl.DataFrame, found: Iterable[pl.DataFrame]
) -> pl.DataFrame:
    # Polars puts NaN above every number.
    measured = rule.value.cast(pl.Float64).fill_nan(None)
    passes = measured > rule.threshold if rule.side == "above" else measured < rule.threshold
    rows = _with_inputs(rows, groups, passes, rule.also).filter(rule.also).filter(passes)
    if not rows.height:
        return rows
    for earlier in found:
        if earlier["code"][0] in rule.unless:
            rows = rows.filter(~col("gid").is_in(earlier.filter(severity="warning")["gid"].implode()))
    rows = rows.with_columns(value=measured)
    rows = _with_inputs(rows, groups, rule.p_value, rule.warning, rule.evidence)
    return rows.filter(rule.p_value < SIGNIFICANCE)


def _describe(rule: Rule, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        col("gid").cast(pl.Int64),
        code=pl.lit(rule.code),
        severity=pl.when(rule.warning).then(pl.lit("warning")).otherwise(pl.lit("info")),
        term="term",
        value="value",
        threshold=pl.lit(0.0) + rule.threshold,
        message=rule.evidence + " " + pl.lit(CATALOG[rule.code].cure),
    )


def _undermined(rule: Rule, fired: pl.DataFrame, terms: pl.DataFrame, groups: pl.DataFrame) -> pl.Series:
    named = np.zeros(terms.height, dtype=bool)
    if rule.scope == "term":
        named[fired["row"]] = True
    undermined = col("gid").is_in(fired["gid"].implode()) & rule.undermines
    rows = _with_inputs(terms.with_columns(named=named), groups, undermined)
    return rows.select(undermined.fill_null(False)).to_series()


def _verdicts(terms: pl.DataFrame, groups: pl.DataFrame) -> pl.Series:
    verdict = (
        pl.when(col("estimate").is_null())
        .then(None)
        .when("suspect")
        .then(pl.lit("suspect"))
        .when((col("q_value") < CLEAR) & ~BORROWED)
        .then(pl.lit("clear"))
        .otherwise(pl.lit("unclear"))
    )
    return _with_inputs(terms, groups, verdict).select(verdict=verdict).to_series()
