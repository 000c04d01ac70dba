"""The windows: one row per fitted group, window and term."""

import numpy as np
import polars as pl

from r2pipe.estimate.arrays import Floats
from r2pipe.passes.records import defined
from r2pipe.passes.windows import Windows
from r2pipe.tables.coefficients import by_coefficient
from r2pipe.terms.design import Design, Term
from r2pipe.units import SECONDS_PER_DAY


def windows_table(design: Design, windows: Windows | None) -> pl.DataFrame | None:
    """A window in which a group has no row is left out."""
    if windows is None or (time := design.time) is None:
        return None
    present = np.flatnonzero(windows.fits.n)
    fits = windows.fits.take(present)
    numbers = ("estimate", "std_error", "conf_low", "conf_high")
    table = by_coefficient(design, {name: getattr(fits, name) for name in numbers})
    fit = table["gid"].to_numpy()
    gid, window = np.divmod(present[fit], len(windows.ends))
    return table.with_columns(
        gid=gid,
        window_start=_as_times(windows.starts, time).gather(window),
        window_end=_as_times(windows.ends, time).gather(window),
        n_obs=fits.n[fit],
        r2=defined(fits.r2).gather(fit),
    )


def _as_times(values: Floats, time: Term) -> pl.Series:
    times = defined(values)
    if time.kind == "timestamp":
        return (times * SECONDS_PER_DAY * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    if time.kind == "date":
        return times.floor().cast(pl.Int32).cast(pl.Date)
    return times.floor().cast(pl.Int64) if time.kind == "integer" else times
