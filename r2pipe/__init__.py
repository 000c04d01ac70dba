"""A regression and its R² for every group of a table, with predictions that refuse to extrapolate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from r2pipe.errors import (
    BuildError,
    ContractError,
    DataError,
    EngineError,
    ExtrapolationError,
    R2PipeError,
    StoreError,
    UsageError,
)

if TYPE_CHECKING:
    from r2pipe.api import evaluate, fit
    from r2pipe.comparison import compare
    from r2pipe.history import diff, load, rollback, runs
    from r2pipe.model import Model
    from r2pipe.pipeline import build

__all__ = [
    "BuildError",
    "ContractError",
    "DataError",
    "EngineError",
    "ExtrapolationError",
    "Model",
    "R2PipeError",
    "StoreError",
    "UsageError",
    "build",
    "compare",
    "diff",
    "evaluate",
    "fit",
    "load",
    "rollback",
    "runs",
]

_HOMES = {
    "Model": "model",
    "build": "pipeline",
    "compare": "comparison",
    **dict.fromkeys(["diff", "load", "rollback", "runs"], "history"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `r2pipe --help` need not wait for DuckDB, Polars and pandera.
    if name not in __all__:
        raise AttributeError(f"module 'r2pipe' has no attribute {name!r}")
    return getattr(import_module(f"r2pipe.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
