"""The passes behind the standard errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from r2pipe import progress
from r2pipe.estimate.arrays import Floats, sum_by
from r2pipe.estimate.covariance import Covariance, classical, sandwich, se_kind
from r2pipe.estimate.fitted import Fitted
from r2pipe.estimate.jackknife import Cells, WithTime, jackknife, with_time
from r2pipe.estimate.moments import Moments
from r2pipe.estimate.pooling.result import PooledFit
from r2pipe.passes.isolated import isolated_rows
from r2pipe.passes.records import floats, from_lists, read_moments
from r2pipe.passes.scanner import Leverages, Query, Scanner, require_same_rows

# There may be nearly as many clusters as rows, so they come this many values at a time.
BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class Scores(Leverages):
    template = "fit/scores"
    sandwich: str


@dataclass(frozen=True)
class BlockStarts(Query):
    template = "fit/block_starts"


@dataclass(frozen=True)
class ClusterMoments(Leverages):
    template = "fit/jackknife"
    n_starts: int = 0


@dataclass(frozen=True)
class BlockMoments(Leverages):
    template = "fit/jackknife"
    starts: Floats
    n_starts: int
    time_center: Floats
    time_scale: Floats


@dataclass(frozen=True)
class Errors:
    covariance: Covariance
    with_time: WithTime | None  # For the checks, where there is a time.


def sandwich_kind(fitted: Fitted) -> str | None:
    """Which errors, if any, need sums over single rows."""
    kind = se_kind(fitted.design)
    return kind if kind in ("hc1", "hc3") and not isinstance(fitted, PooledFit) else None


def own_errors(scanner: Scanner, fitted: Fitted) -> Errors:
    """For a fit that has no residual pass."""
    scores, n_isolated = None, np.zeros(fitted.size)
    if fitted.size and (kind := sandwich_kind(fitted)):
        found = scanner.per_group(Scores(fitted.scale, fitted.base_leverage, kind), fitted.solution)
        scores, n_isolated = read_moments(found, fitted.n_terms), floats(found["n_isolated"])
    return errors(scanner, fitted, scores, isolated_rows(scanner, fitted, n_isolated).moments)


def errors(scanner: Scanner, fitted: Fitted, scores: Moments | None, isolated: Moments) -> Errors:
    """`scores` are from the residual pass, which sums them if `sandwich_kind` asks."""
    design, kind = fitted.design, se_kind(fitted.design)
    if isinstance(fitted, PooledFit):
        return Errors(fitted.covariance(kind), fitted.with_time)
    if not fitted.size:
        return Errors(classical(fitted), None)
    progress.announce("Finding the standard errors")
    detrended = None
    if kind == "time_blocks" or (design.time and design.spec.diagnostics):
        blocks, time_products = _time_blocks(scanner, fitted)
        detrended = with_time(fitted, blocks, time_products) if design.spec.diagnostics else None
    if kind == "time_blocks":
        blocks = replace(blocks, moments=blocks.moments.without(fitted.n_terms))
        return Errors(jackknife(fitted, kind, [blocks]), detrended)
    if kind == "cluster":
        return Errors(jackknife(fitted, kind, _clusters(scanner, fitted)), detrended)
    return Errors(sandwich(fitted, kind, scores, isolated) if scores else classical(fitted), detrended)


def _clusters(scanner: Scanner, fitted: Fitted) -> Iterator[Cells]:
    k, n = fitted.n_terms + 1, np.zeros(fitted.size)
    query = scanner.render(ClusterMoments(fitted.scale, fitted.base_leverage), fitted.solution)
    for batch in scanner.engine.batches(query, BATCH_VALUES // k**2):
        yield (cells := _cells(batch, k))
        n += sum_by(cells.gid, cells.moments.n, fitted.size)
    require_same_rows(n, fitted.solution.n)


def _time_blocks(scanner: Scanner, fitted: Fitted) -> tuple[Cells, Floats]:
    """Each block's moments with time as one more term, and each group's sums of time times every variable."""
    found = scanner.run(BlockStarts(), fitted.solution)
    gid, block = (found[name].cast(pl.Int64).to_numpy() for name in ("gid", "block"))
    # A group with fewer blocks than others has starts that no time reaches.
    starts = np.full((block.max(initial=1) + 1, fitted.size), np.inf)
    starts[block, gid] = floats(found["block_start"])
    first, last = np.zeros((2, fitted.size))
    first[gid], last[gid] = starts[0, gid], floats(found["last_time"])

    query = BlockMoments(
        scale=fitted.scale,
        base_leverage=fitted.base_leverage,
        starts=starts[1:],
        n_starts=len(starts) - 1,
        time_center=first / 2 + last / 2,
        time_scale=np.where(last > first, 1 / ((last - first) * np.sqrt(fitted.solution.weight)), 0.0),
    )
    found, k = scanner.run(query, fitted.solution), fitted.n_terms + 2
    cells = _cells(found, k)
    require_same_rows(sum_by(cells.gid, cells.moments.n, fitted.size), fitted.solution.n)
    return cells, sum_by(cells.gid, from_lists(found["time_products"], k), fitted.size)


def _cells(found: pl.DataFrame, k: int) -> Cells:
    label = found["cell"].hash().reinterpret(signed=True).to_numpy()
    return Cells(found["gid"].cast(pl.Int64).to_numpy(), label, read_moments(found, k))
