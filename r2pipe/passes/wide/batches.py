"""A wide model's rows as they come from the engine, and the threads that work on them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import TypeVar

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from r2pipe.estimate.arrays import Floats
from r2pipe.passes.wide.tiles import Tiles

T = TypeVar("T")

# Each holds a few copies of a batch.
MOST_THREADS = 4

_blas_lock, _blas_limit = Lock(), ExitStack()
_blas_users: list[None] = []


@dataclass(frozen=True)
class Batches:
    frames: Iterable[pl.DataFrame]
    threads: int
    # A category travels as the number of its level. For each dummy, that column and its number.
    dummies: Mapping[str, tuple[str, int]] = field(default_factory=dict)

    def map(self, work: Callable[[pl.DataFrame], T]) -> Generator[T, None, None]:
        """The results in order. Only a few batches are read ahead, so memory does not grow with the rows."""
        threads = min(self.threads, MOST_THREADS)
        pending: deque[Future[T]] = deque()
        with _one_blas_thread(), ThreadPoolExecutor(threads, "r2pipe-numpy") as pool:
            for batch in self.frames:
                pending.append(pool.submit(np.errstate(all="ignore")(work), batch))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def columns(self, batch: pl.DataFrame, tiles: Tiles, names: Iterable[str]) -> Iterator[Floats]:
        """Each is overwritten by the next, which keeps the work in the processor's cache."""
        categories = {
            category: tiles.deal(batch[category]) for category, level in self.dummies.values() if level == 0
        }
        column = np.empty(tiles.shape)
        for name in names:
            if name in self.dummies:
                category, level = self.dummies[name]
                yield np.equal(categories[category], level, out=column)
            else:
                yield tiles.deal(batch[name], column)

    def dummy(self, batch: pl.DataFrame, name: str) -> pl.Series:
        category, level = self.dummies[name]
        return (batch[category] == level).cast(pl.Float64).alias(name)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight ours. The limit is the whole process's, so the last fit out lifts it."""
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.close()


_libraries = cache(ThreadpoolController)
