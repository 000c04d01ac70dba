"""Seeded tables to time: rows in random order, one outcome and some terms."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Case:
    rows: int
    groups: int
    terms: int
    keys: str = "integer"  # Or "text", "long text", "two columns" or "skewed".

    def __str__(self):
        return f"{short(self.rows)}, {short(self.groups)}, {self.terms}" + f", {self.keys}" * (
            self.keys != "integer"
        )

    @property
    def x(self):
        return [f"x{j}" for j in range(self.terms)]

    @property
    def by(self):
        return ["g", "h"] if self.keys == "two columns" else ["g"]

    def table(self, seed=0):
        rng = np.random.default_rng(seed)
        draws = rng.random(self.rows)
        # Skewed: a tenth of the groups have nearly half of the rows.
        group = (self.groups * (draws**3 if self.keys == "skewed" else draws)).astype(np.int64)
        x = {name: rng.normal(50, 10, self.rows) for name in self.x}
        y = sum(x.values()) * (1 + group % 7 / 10) + rng.normal(0, 10, self.rows)
        g = pl.col("g")
        keys = {
            "text": {"g": pl.format("store-{}", g)},
            "long text": {"g": pl.format("north-western store {}", g)},
            "two columns": {"g": g // 20, "h": pl.format("sku-{}", g % 20)},
        }
        return pl.DataFrame({"g": group, **x, "y": y}).with_columns(**keys.get(self.keys, {}))


def short(n):
    return f"{n // 10**6}M" if n >= 10**6 else f"{n // 1000}k" if n >= 1000 else str(n)
