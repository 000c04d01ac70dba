"""Second looks, for the few groups in which the residual pass saw something odd.

A group may be listed more than once, with other inputs each time.
"""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.arrays import Floats, Index
from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import CurveSums, numeric_variables
from r2pipe.passes.records import floats, from_lists, read
from r2pipe.passes.scanner import Leverages, Query, Scanner
from r2pipe.passes.serial import term_scales
from r2pipe.passes.totals import Totals

# Two passes agree on a row's measures to far better than this share.
SAME_ROW = 1 - 1e-7


@dataclass(frozen=True)
class OddRowsQuery(Leverages):
    template = "checks/odd_rows"
    min_influence: Floats
    min_share: Floats


@dataclass(frozen=True)
class OddRows:
    """The columns of sql/checks/odd_rows.sql. Here the last axis is the row."""

    gid: Floats
    isolated: Floats
    outcome: Floats
    expected: Floats
    error: Floats
    terms: Floats  # (terms, rows)
    coordinates: Floats  # (terms, rows)


def odd_rows(scanner: Scanner, fitted: Fitted, *, influence: Floats, share: Floats) -> OddRows:
    """The isolated rows, and the row that has this influence or this share of the residual."""
    query = OddRowsQuery(fitted.scale, fitted.base_leverage, influence * SAME_ROW, share * SAME_ROW)
    return read(OddRows, scanner.run(query, fitted.solution))


@dataclass(frozen=True)
class NextValuesQuery(Query):
    template = "checks/next_values"
    low: Floats
    high: Floats
    numeric: list[int]


def next_values(scanner: Scanner, fitted: Fitted, totals: Totals) -> Floats:
    """(2, numeric variables, groups): the second lowest value, and the second highest."""
    k, numeric = fitted.n_terms + 1, numeric_variables(fitted.design)
    found = scanner.per_group(NextValuesQuery(totals.low[:k], totals.high[:k], numeric), fitted.solution)
    return np.stack([from_lists(found[name], len(numeric)) for name in ("next_low", "next_high")])


@dataclass(frozen=True)
class SideQuery(Leverages):
    template = "checks/side"
    chosen: Floats
    cut: Floats
    to_end: Floats


@dataclass(frozen=True)
class SideSums:
    """The columns of sql/checks/side.sql."""

    n: Floats
    sums: Floats  # (2 + terms, groups)
    inside: Floats
    total: Floats
    square: Floats
    inside_edge: Floats
    outside_edge: Floats


def one_side(scanner: Scanner, fitted: Fitted, variables: Index, cut: Floats, to_end: Floats) -> SideSums:
    """Sums over the rows whose variable lies beyond `cut`, toward the end of its range at `cut + to_end`."""
    query = SideQuery(fitted.scale, fitted.base_leverage, variables.astype(float), cut, to_end)
    return read(SideSums, scanner.per_group(query, fitted.solution))


@dataclass(frozen=True)
class TermCurveQuery(Leverages):
    template = "checks/term_curve"
    chosen: Floats
    term_scale: Floats


def curves_along_terms(scanner: Scanner, fitted: Fitted, terms: Index) -> CurveSums:
    scale = term_scales(fitted)[terms, np.arange(terms.size)]
    query = TermCurveQuery(fitted.scale, fitted.base_leverage, terms.astype(float), scale)
    return read(CurveSums, scanner.per_group(query, fitted.solution))


@dataclass(frozen=True)
class TimeCurveQuery(Leverages):
    template = "checks/time_curve"
    middle: Floats
    to_end: Floats


def curve_in_time(scanner: Scanner, fitted: Fitted, first: Floats, last: Floats) -> CurveSums:
    query = TimeCurveQuery(fitted.scale, fitted.base_leverage, (first + last) / 2, (last - first) / 2)
    return read(CurveSums, scanner.per_group(query, fitted.solution))


@dataclass(frozen=True)
class ZerosQuery(Query):
    template = "checks/zeros"


def dropped_zeros(scanner: Scanner, fitted: Fitted) -> Floats:
    return np.nan_to_num(floats(scanner.per_group(ZerosQuery(), fitted.solution)["n_zeros"]))
