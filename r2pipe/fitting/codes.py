"""Numbers the text keys of a large frame.

Polars does that once in less time than DuckDB spends on the text in each pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from r2pipe.design import Column, Key
from r2pipe.sources.rows import Rows

# On fewer rows there is nothing to gain, and with many thousands of labels Polars is the slower.
MIN_ROWS = 200_000
SAMPLE_ROWS = 8192
MAX_SAMPLED_LABELS = SAMPLE_ROWS // 2


@dataclass(frozen=True)
class Codes:
    """The numbered keys as categoricals, by their names in queries."""

    labelled: Mapping[str, pl.Series] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        return [Column(name=key.name, type="UINTEGER", alias=f"{g}_code") for g, key in self.labelled.items()]

    def decode(self, key: pl.Series) -> pl.Series:
        """A query's group column, as the source has it."""
        labelled = self.labelled.get(key.name)
        return key if labelled is None else key.cat.to(labelled.dtype).cast(pl.String)


def with_codes(rows: Rows, keys: Sequence[Key]) -> tuple[Rows, Codes]:
    """The rows with one more column for each key that is worth numbering."""
    if rows.frame is None or rows.frame.height < MIN_ROWS:
        return rows, Codes()
    labelled = {
        f"g{i}": _labelled(column).alias(rows.engine.temporary_name())
        for i, key in enumerate(keys)
        if _suits(column := rows.frame[key.column.name])
    }
    if labelled:
        frame = rows.frame.hstack([key.to_physical() for key in labelled.values()])
        rows = replace(rows, relation=rows.engine.upload(frame))
    return rows, Codes(labelled)


def _suits(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return column.sample(SAMPLE_ROWS, with_replacement=True, seed=0).n_unique() <= MAX_SAMPLED_LABELS
    return column.dtype in (pl.Enum, pl.Categorical)


def _labelled(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    # Categories of its own leave the caller's alone, and only the streaming engine casts on every thread.
    cast = column.to_frame().lazy().cast(pl.Categorical(pl.Categories.random()))
    return cast.collect(engine="streaming").to_series()
