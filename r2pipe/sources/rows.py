"""A source, opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from r2pipe.engines.base import Engine
from r2pipe.terms.design import Key


@dataclass(frozen=True)
class Rows:
    """`relation` can follow FROM on `engine`. It is `stable` if reading it again is cheap and repeatable."""

    engine: Engine
    relation: str
    types: dict[str, str]
    label: str
    stable: bool = True
    # Whether the types were worked out from a file's text.
    from_text: bool = False
    # The number of rows, where that is known without counting.
    height: int | None = None
    # Polars' Enum and Categorical columns, which SQL sees as text.
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)

    @classmethod
    def of(cls, engine: Engine, relation: str, label: str, *, stable: bool = True) -> "Rows":
        return cls(engine, relation, engine.describe(f"SELECT * FROM {relation}"), label, stable)

    @property
    def select(self) -> str:
        return f"SELECT * FROM {self.relation}"

    def stabilized(self) -> "Rows":
        return (
            self if self.stable else replace(self, relation=self.engine.materialize(self.select), stable=True)
        )

    def spooled(self) -> pl.LazyFrame:
        """The rows for Polars, through a file that lasts as long as the engine."""
        self.engine.save(self.select, path := self.engine.scratch_file("rows.parquet"))
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def name_keys(self, found: pl.DataFrame, keys: Sequence[Key]) -> pl.DataFrame:
        """A query's group columns, with the names and types that results give them."""
        columns = [
            column.cast(self.dtypes.get(key.column.name, column.dtype)).alias(key.name)
            for key, column in zip(keys, found, strict=True)
        ]
        return pl.DataFrame(columns) if columns else found
