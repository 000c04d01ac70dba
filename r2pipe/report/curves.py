"""The effect of a column that several terms read, which differs along its range."""

from dataclasses import dataclass

import polars as pl
from polars import col

from r2pipe.engines.duckdb import DuckDBEngine
from r2pipe.report.groups import main_terms, of
from r2pipe.terms.design import Design, Term

PLACES = ("low", "middle", "high")


@dataclass(frozen=True)
class Curve:
    """A column that several terms read, as x and x² do, so that no one coefficient is its effect.

    Its effect is given at three values of `along`: the column itself, or one that it is multiplied with.
    """

    column: Term
    along: Term
    terms: list[Term]
    held: list[Term]

    def at(self, place: str) -> pl.Expr:
        return col(f"{place} place for {self.column.name}")

    def slope(self, place: str) -> pl.Expr:
        return col(f"{place} slope of {self.column.name}")

    @property
    def verdict(self) -> pl.Expr:
        verdicts = [of(term, "verdict") for term in self.terms]
        return pl.coalesce(
            pl.when(pl.any_horizontal(each == verdict for each in verdicts)).then(pl.lit(verdict))
            for verdict in ("suspect", "clear", "unclear")
        )


def curves(design: Design) -> list[Curve]:
    plain = {
        term.columns[0]: term for role, term in design.ranged if term.form == "column" and role != "time"
    }
    found = []
    for column in dict.fromkeys(column for term in main_terms(design) for column in term.columns):
        terms = [term for term in design.numeric if column in term.columns]
        read = list(dict.fromkeys([column, *(other for term in terms for other in term.columns)]))
        numbers = all(each in plain and each.kind in ("integer", "number", "boolean") for each in read)
        if len(terms) > 1 and numbers and not any(term.lags for term in terms):
            own, *partners = (plain[each] for each in read)
            found.append(Curve(own, (partners or [own])[0], terms, partners[1:]))
    return found


def single_terms(design: Design) -> list[Term]:
    """The main terms that no curve speaks for."""
    spoken_for = [term for curve in curves(design) for term in curve.terms]
    return [term for term in main_terms(design) if term not in spoken_for]


def with_slopes(design: Design, wide: pl.DataFrame) -> pl.DataFrame:
    """The wide rows with each curve's places, and its slope over one step from each of them."""
    for curve in curves(design):
        for place in PLACES:
            start = {term: _place(term, "middle") for term in (curve.column, *curve.held)}
            start[curve.along] = _place(curve.along, place, stepping=curve.along == curve.column)
            if curve.column.kind == "boolean":
                start[curve.column] = pl.lit(0.0)
            size = round_step(curve.column, third_of(curve.column))
            end = start | {curve.column: start[curve.column] + size}
            rises = _evaluated(curve.terms, wide, end) - _evaluated(curve.terms, wide, start)
            # An aliased term has no estimate, and the others carry its share.
            change = pl.sum_horizontal(
                (
                    of(term, "estimate").fill_null(0) * rise
                    for term, rise in zip(curve.terms, rises, strict=True)
                ),
                ignore_nulls=False,
            )
            wide = wide.with_columns(
                start[curve.along].alias(curve.at(place).meta.output_name()),
                (change / size).alias(curve.slope(place).meta.output_name()),
            )
    return wide


def _place(column: Term, place: str, *, stepping: bool = False) -> pl.Expr:
    """A round value in the group's range. A step up from it stays in the range too."""
    size = round_step(column, third_of(column))
    grid = size if column.kind != "number" else size / 10
    low = (of(column, "low") / grid).ceil()
    high = ((of(column, "high") - size * stepping) / grid).floor()
    return grid * {"low": low, "middle": ((low + high) / 2).floor(), "high": high}[place]


def _evaluated(terms: list[Term], wide: pl.DataFrame, values: dict[Term, pl.Expr]) -> pl.DataFrame:
    """Each term at these values of its columns, for every group."""
    types = {"integer": pl.Int64, "boolean": pl.Boolean, "number": pl.Float64}
    columns = {
        term.columns[0].alias: value.cast(types[term.kind], strict=False) for term, value in values.items()
    }
    rows = wide.select("position", **columns)
    select = ", ".join(f"{term.sql} AS z{j}" for j, term in enumerate(terms))
    with DuckDBEngine.private() as engine:
        return engine.query(f"SELECT {select} FROM {engine.upload(rows)} ORDER BY position")


def width(term: Term) -> pl.Expr:
    return of(term, "high") - of(term, "low")


def third_of(column: Term) -> pl.Expr:
    """A step along a curve stays within one third of the range, so that the three places differ."""
    return width(column) / len(PLACES)


def round_step(term: Term, width: pl.Expr) -> pl.Expr:
    """The largest power of 10 that is at most half the width."""
    size = pl.when(width > 0).then(10.0 ** (width / 2).log10().floor()).otherwise(1.0)
    return size.clip(1) if term.kind in ("integer", "date", "boolean") else size
