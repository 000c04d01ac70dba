"""A wide model's rows as they come from the engine, and the threads that work on them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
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
    # A category travels as the number of its level. These are its column, and the names of its levels' dummies.
    dummies: Mapping[str, Sequence[str]] = field(default_factory=dict)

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

    def bordered(self, batch: pl.DataFrame, tiles: Tiles, names: Sequence[str]) -> Floats:
        """In tiles, a column of ones and then these."""
        columns = tiles.deal([1, *(batch[name].to_numpy() if name in batch else 0 for name in names)])
        position = {name: 1 + j for j, name in enumerate(names)}
        for category, dummies in self.dummies.items():
            # The last entry is for the number -1, an unknown level.
            of_level = np.array([*(position.get(name, 0) for name in dummies), 0])
            ones = tiles.deal([of_level[batch[category].to_numpy()]]).astype(np.intp)
            np.put_along_axis(columns, ones, 1, axis=0)
        return columns

    def dummy(self, batch: pl.DataFrame, name: str) -> pl.Series:
        category = next(category for category, dummies in self.dummies.items() if name in dummies)
        return (batch[category] == self.dummies[category].index(name)).cast(pl.Float64).alias(name)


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
