"""The absorbed levels: one row per fitted group and level."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Index, Mask
from r2pipe.estimate.fitted import Fitted
from r2pipe.keys import key_aliases
from r2pipe.passes.records import defined, from_lists
from r2pipe.passes.scanner import AbsorbedLevels
from r2pipe.terms.levels import labels_of


def effects(
    fitted: Fitted, absorbed: AbsorbedLevels | None, ok: Index, unanchored: Mask
) -> pl.DataFrame | None:
    """`absorbed` numbers every group, of which `ok` were fitted. The result suits the scoring table too."""
    if absorbed is None:
        return None
    levels = absorbed.table.filter(pl.col("gid").is_in(pl.Series(ok).implode()))
    gid, k = np.searchsorted(ok, levels["gid"].to_numpy()), fitted.n_terms + 1
    residual = fitted.solution.factor[-1][:, gid]
    # The residual of the level's mean row, were there no intercept.
    estimate = sum((residual * from_lists(levels[part], k)).sum(axis=0) for part in ("center", "remainder"))
    level = levels[key_aliases(len(fitted.design.keys) + 1)[-1]]
    return levels.with_columns(
        gid=gid, level=labels_of(level), estimate=defined(np.where(unanchored[gid], np.nan, estimate))
    )
