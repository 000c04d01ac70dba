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
from r2pipe.passes.checks import residual_pass, sandwich_kind
from r2pipe.passes.isolated import isolated_rows
from r2pipe.passes.records import floats, read_moments
from r2pipe.passes.scanner import Leverages, Query, Scanner, require_same_rows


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


def own_errors(scanner: Scanner, fitted: Fitted) -> Errors:
    """For a fit whose residuals are not checked."""
    if not sandwich_kind(fitted):
        return errors(scanner, fitted, None, Moments.zero(fitted.n_terms, fitted.size))
    residuals = residual_pass(scanner, fitted, None)
    isolated = isolated_rows(scanner, fitted, residuals.sums.n_isolated)
    return errors(scanner, fitted, residuals.scores, isolated.moments)


def errors(scanner: Scanner, fitted: Fitted, scores: Moments | None, isolated: Moments) -> Errors:
    """`scores` are from the residual pass, which sums them for a sandwich estimator."""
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
        covariance = jackknife(
            fitted, kind, [replace(blocks, moments=blocks.moments.without(fitted.n_terms))]
        )
    elif kind == "cluster":
        covariance = jackknife(fitted, kind, _clusters(scanner, fitted))
    elif scores:
        covariance = sandwich(fitted, kind, scores, isolated)
    else:
        covariance = classical(fitted)
    return Errors(covariance, detrended)


def _clusters(scanner: Scanner, fitted: Fitted) -> Iterator[Cells]:
    """There may be nearly as many as rows, so they come a batch at a time."""
    k = fitted.n_terms + 1
    for batch in scanner.batches(ClusterMoments(fitted.scale, fitted.base_leverage), fitted.solution, k * k):
        label = batch["cell"].hash().reinterpret(signed=True).to_numpy()
        yield Cells(batch["gid"].cast(pl.Int64).to_numpy(), label, read_moments(batch, k))


def _time_blocks(scanner: Scanner, fitted: Fitted) -> tuple[Cells, Floats]:
    """Each block's moments with time as one more term, and each group's sums of time times every variable."""
    found = scanner.run(BlockStarts())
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
    blocks, sets = len(starts) + 1, 2 if scanner.levels else 1
    moments = scanner.summed(query, fitted.solution, fitted.n_terms + 2, sets * blocks)
    gid, block = np.nonzero(moments.n.reshape(fitted.size, -1)[:, :blocks])
    real = moments.take(position := gid * sets * blocks + block)
    require_same_rows(sum_by(gid, real.n, fitted.size), fitted.solution.n)
    removed = real + moments.take(position + blocks) if scanner.levels else real
    return Cells(gid, block, removed), sum_by(gid, real.products[-2], fitted.size)
