"""Estimates become result tables, in Polars."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Index
from r2pipe.keys import key_aliases
from r2pipe.passes.records import spread_over
from r2pipe.schemas.results import RESULT_TABLES


@dataclass(frozen=True)
class Groups:
    """Each frame has a row for every group of one run, fitted or not."""

    statuses: pl.DataFrame
    query_keys: pl.DataFrame  # As queries know them, which is how scoring reads them.
    named_keys: pl.DataFrame
    run_id: str
    signature: str

    @cached_property
    def ok(self) -> Index:
        return np.flatnonzero(self.statuses["fit_status"] == "ok")

    def tables(self, **frames: pl.DataFrame | None) -> list[pl.DataFrame]:
        """The result tables, with their keys and validated, from frames named by the tables' suffixes."""
        return [self._table(suffix, frames.get(suffix)) for suffix in RESULT_TABLES]

    def _table(self, suffix: str, frame: pl.DataFrame | None) -> pl.DataFrame:
        """A frame either says in `gid` which fitted group a row is about, or has one row for each."""
        keys = self.query_keys if suffix.endswith("model") else self.named_keys
        if frame is None:
            table = RESULT_TABLES[suffix]
            return pl.DataFrame(
                [*keys.clear(), *pl.DataFrame(schema=table.dtypes()).rename(table.names(keys.columns))]
            )
        if "gid" in frame.columns:
            keys = keys[self.ok[frame["gid"].to_numpy()]]
            if suffix == "level_model":
                keys = frame[key_aliases(keys.width + 1)]
        else:
            frame = spread_over(frame, self.ok, self.statuses.height).with_columns(*self.statuses)
        return RESULT_TABLES[suffix].conform(
            frame.with_columns(run_id=pl.lit(self.run_id), signature=pl.lit(self.signature)), keys
        )
