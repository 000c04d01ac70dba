"""Numbers as a finding's message shows them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.terms.design import Term


def number(value: pl.Expr, digits: int = 3) -> pl.Expr:
    """A NULL, as from an overflow, must not take the whole message with it."""
    return (
        value.cast(pl.Float64)
        .round_sig_figs(digits)
        .cast(pl.String)
        .str.strip_suffix(".0")
        .fill_null("undefined")
    )


def datum(value: pl.Expr) -> pl.Expr:
    """A value from the rows, with enough digits to search for it."""
    return number(value, 10)


def count(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.Int64)


def percent(share: pl.Expr) -> pl.Expr:
    return pl.format("{}%", count((100 * share).round()))


def either(condition: pl.Expr, text: str, otherwise: str = "") -> pl.Expr:
    return pl.when(condition).then(pl.lit(text)).otherwise(pl.lit(otherwise))


def shown_name(term: Term) -> str:
    """Messages give a logarithm's values as the column holds them, so that the rows can be found."""
    return term.columns[0].name if term.form == "log" else term.name


def shown_values(terms: Sequence[Term], values: Floats) -> Floats:
    """`values` is (terms, groups)."""
    return np.where([[term.form == "log"] for term in terms], np.exp(values), values)
