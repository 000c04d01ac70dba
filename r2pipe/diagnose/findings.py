"""Applies the rules to every fitted group and term."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from r2pipe.diagnose.catalog import CATALOG
from r2pipe.diagnose.rule import BORROWED, CLEAR, SIGNIFICANCE, Measures, Rule
from r2pipe.passes.records import defined, nulls
from r2pipe.schemas.results import Findings

NO_FINDINGS = {"gid": pl.Int64, **Findings.dtypes()}
VERDICT = (
    pl.when(col("estimate").is_null())
    .then(None)
    .when("suspect")
    .then(pl.lit("suspect"))
    .when((col("q_value") < CLEAR) & ~BORROWED)
    .then(pl.lit("clear"))
    .otherwise(pl.lit("unclear"))
)


@dataclass(frozen=True)
class Inputs:
    """All that rules can read. A column is built when a rule asks, and only for the rows that it asks about."""

    groups: pl.DataFrame
    coefficients: pl.DataFrame  # Each group's, one group after another.
    terms: pl.DataFrame  # What holds for a coefficient in every group. The measures' terms are its last rows.
    n_terms: int
    measures: Measures

    def rows(self, scope: str) -> pl.DataFrame:
        if scope == "term":
            return self.coefficients.select("gid", "term", row=pl.int_range(pl.len()))
        return self.groups.select(gid=pl.int_range(pl.len()), term=pl.lit(None, pl.String))

    def add(self, rows: pl.DataFrame, *expressions: object) -> pl.DataFrame:
        names = {name for each in expressions if isinstance(each, pl.Expr) for name in each.meta.root_names()}
        return rows.hstack([self._column(name, rows).alias(name) for name in names - set(rows.columns)])

    def has(self, name: str) -> bool:
        return any(name in each for each in (self.measures, self.groups, self.coefficients, self.terms))

    def _column(self, name: str, rows: pl.DataFrame) -> pl.Series:
        if "row" in rows and name in self.coefficients:
            return self.coefficients[name].gather(rows["row"])
        if name in self.groups:
            return self.groups[name].gather(rows["gid"])
        if name in self.terms:
            return self.terms[name].gather(rows["row"] % self.terms.height)
        if (values := self.measures.get(name)) is None or not values.size:
            return nulls(rows.height)
        if values.ndim == 1:
            return defined(values[rows["gid"]])
        term = rows["row"].to_numpy() % self.terms.height - (self.terms.height - self.n_terms)
        measured = (term >= 0) & (term < len(values))
        return defined(np.where(measured, values[term * measured, rows["gid"]], np.nan))


def apply_rules(rules: Sequence[Rule], inputs: Inputs) -> tuple[pl.DataFrame, pl.Series]:
    """The findings, gravest first within each `gid`, and the verdict on each coefficient."""
    # A p-value is doubtful at twice the most that Benjamini and Hochberg's method lets a clear term have.
    doubtful = inputs.coefficients.select(doubtful=2 * CLEAR * (col("q_value") < CLEAR).mean().over("term"))
    groups, terms = inputs.rows("group"), inputs.rows("term").with_columns(*doubtful, suspect=False)
    found: list[pl.DataFrame] = []
    for rule in (rule for rule in rules if all(map(inputs.has, rule.value.meta.root_names()))):
        rows = _fired(rule, groups if rule.scope == "group" else terms, inputs, found)
        if rows.height:
            found.append(_describe(rule, rows))
            terms = terms.with_columns(col("suspect") | _undermined(rule, rows, terms, inputs))
    findings = pl.concat(found or [pl.DataFrame(schema=NO_FINDINGS)])
    findings = findings.unique(["gid", "code", "term"], keep="first", maintain_order=True)
    gravity = col("code").cast(pl.Enum(list(CATALOG)))
    verdicts = inputs.add(terms, VERDICT).select(verdict=VERDICT).to_series()
    return findings.sort("gid", gravity, maintain_order=True), verdicts


def _fired(rule: Rule, rows: pl.DataFrame, inputs: Inputs, found: Iterable[pl.DataFrame]) -> pl.DataFrame:
    # Polars puts NaN above every number.
    measured = rule.value.cast(pl.Float64).fill_nan(None)
    passes = measured > rule.threshold if rule.side == "above" else measured < rule.threshold
    for condition in (rule.also, passes):
        if condition is not True and not (rows := inputs.add(rows, condition).filter(condition)).height:
            return rows
    for earlier in found:
        if earlier["code"][0] in rule.unless:
            rows = rows.filter(~col("gid").is_in(earlier.filter(severity="warning")["gid"].implode()))
    rows = inputs.add(rows.with_columns(value=measured), rule.p_value).filter(rule.p_value < SIGNIFICANCE)
    return inputs.add(rows, rule.warning, rule.evidence)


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


def _undermined(rule: Rule, fired: pl.DataFrame, terms: pl.DataFrame, inputs: Inputs) -> pl.Series:
    named = col("row").is_in(fired["row"].implode()) if rule.scope == "term" else False
    undermined = col("gid").is_in(fired["gid"].implode()) & rule.undermines
    rows = inputs.add(terms.with_columns(named=named), undermined)
    return rows.select(undermined.fill_null(False)).to_series()
