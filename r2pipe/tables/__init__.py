"""Estimates become result tables, in Polars."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Index
from r2pipe.keys import key_aliases
from r2pipe.passes.records import spread_over
from r2pipe.schemas.results import RESULT_TABLES
from r2pipe.terms.design import Design


@dataclass(frozen=True)
class Groups:
    """Each frame has a row for every group of one run, fitted or not."""

    design: Design
    statuses: pl.DataFrame
    query_keys: pl.DataFrame  # As queries know them, which is how scoring reads them.
    named_keys: pl.DataFrame

    @cached_property
    def ok(self) -> Index:
        return np.flatnonzero(self.statuses["fit_status"] == "ok")

    def tables(self, run_id: str, **frames: pl.DataFrame | None) -> list[pl.DataFrame]:
        """The result tables, with their keys and validated, from frames named by the tables' suffixes.

        A frame either says in `gid` which fitted group a row is about, or has one row for each.
        """
        tables = []
        for suffix, table in RESULT_TABLES.items():
            keys = self.query_keys if suffix.endswith("model") else self.named_keys
            if (frame := frames[suffix]) is None:
                body = pl.DataFrame(schema=table.dtypes()).rename(table.names(keys.columns))
                tables.append(pl.DataFrame([*keys.clear(), *body]))
                continue
            if "gid" not in frame.columns:
                frame = spread_over(frame, self.ok, self.statuses.height).with_columns(*self.statuses)
            elif suffix == "level_model":
                keys = frame[key_aliases(keys.width + 1)]
            else:
                keys = keys[self.ok[frame["gid"].to_numpy()]]
            if suffix == "pools":
                keys = keys[:, self.design.pool_keys or []]
            frame = frame.with_columns(run_id=pl.lit(run_id), signature=pl.lit(self.design.signature))
            tables.append(table.conform(frame, keys))
        return tables
