"""Refuses, early, a job that would run for hours or exhaust memory."""

from r2pipe.engines.dialects import Dialect
from r2pipe.engines.duckdb import memory_at_hand
from r2pipe.errors import UsageError
from r2pipe.terms.design import Design

# Peak memory per group: a few k × k arrays of doubles, and its rows in the result tables.
BYTES_PER_CELL = 96
BYTES_PER_TERM = 1400


def check_levels(name: str, levels: int, dialect: Dialect) -> None:
    if levels > dialect.max_terms:
        raise UsageError(
            f'categorical "{name}" has over {dialect.max_terms} levels, and each is a term. '
            "Give it as absorb, which takes any number of levels. "
            "Or put an id in by, a measurement in x, or merge the rare levels."
        )


def check_terms(design: Design, dialect: Dialect) -> None:
    if (terms := len(design.predictors)) > dialect.max_terms:
        raise UsageError(
            f"The model has {terms} terms, counting category levels, and the limit is {dialect.max_terms}. "
            "Move a categorical column with many levels to absorb, or to by."
        )


def fits(design: Design, groups: int) -> bool:
    return _bytes(design, groups) <= memory_at_hand()


def _bytes(design: Design, groups: int) -> int:
    k = len(design.variables)
    return groups * (BYTES_PER_CELL * k * k + BYTES_PER_TERM * k)


def check_groups(design: Design, groups: int) -> None:
    if not fits(design, groups):
        raise UsageError(
            f"About {groups:,} groups of {len(design.predictors)} terms need "
            f"{_bytes(design, groups) / 2**30:.0f} GiB, and "
            f"{memory_at_hand() / 2**30:.0f} GiB is at hand. Is one of by ({', '.join(design.spec.by)}) "
            "an id column? If not, fit the groups in parts with where."
        )
