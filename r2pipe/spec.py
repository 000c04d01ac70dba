"""What to fit: one validated definition for Python, the command line and YAML."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from r2pipe.settings import Names, Settings, as_list

DEFAULT_HOLDOUT = 0.2

Mode = Literal["null", "flag", "error"]
StandardErrors = Literal["classical", "hc1", "hc3"]


class Spec(Settings):
    """The arguments of `fit` that define a regression. Each is a command line option and a YAML key too."""

    y: str = Field(description="The outcome: a column or an expression.")
    x: Names = Field(default=(), description="A term: a column or an expression.")
    by: Names = Field(default=(), description="A group column.")
    time: str | None = Field(default=None, description="The column that orders rows.")
    categorical: dict[str, str | None] = Field(default={}, description="A column to add as dummy terms.")
    weight: str | None = Field(default=None, description="Analytic weights.")
    where: str | None = Field(default=None, description="Fit only rows that meet this SQL condition.")
    min_rows: int = Field(default=0, ge=0, description="Leave smaller groups unfitted.")
    intercept: bool = Field(default=True, description="Whether to fit an intercept.")
    level: float = Field(default=0.95, gt=0, lt=1, description="The level of the intervals.")
    se: StandardErrors = Field(default="classical", description="The standard errors.")
    holdout: float | str | None = Field(
        default=None, description="A share or a SQL condition. Default: 0.2 with a time."
    )
    margin: dict[str, float | str] | str = Field(
        default={}, description="Widen the guard, by TERM=AMOUNT or a share such as 10%."
    )
    diagnostics: bool = Field(default=True, description="Whether to check the residuals.")

    @field_validator("categorical", mode="before")
    @classmethod
    def _references(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return dict.fromkeys(as_list(value)) if value is None or isinstance(value, Iterable) else value
        return {column: None if level is None else str(level) for column, level in value.items()}

    @field_validator("holdout")
    @classmethod
    def _share_or_condition(cls, value: float | str | None) -> float | str | None:
        if isinstance(value, str) and re.fullmatch(r"\d*\.?\d+", value):
            value = float(value)
        if isinstance(value, float) and not 0 <= value < 1:
            raise ValueError("a share must be at least 0 and below 1")
        return value

    @field_validator("margin", mode="before")
    @classmethod
    def _amounts(cls, value: Any) -> Any:
        if value is None:
            return {}
        if isinstance(value, Mapping):
            return {term: _margin(amount) for term, amount in value.items()}
        if not str(value).endswith("%"):
            raise ValueError('give an amount for each term, as {"year": 5}, or a share of all, as "10%"')
        return _margin(value)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.x and not self.categorical:
            raise ValueError("give at least one term in x or categorical")
        for argument, names in (("x", self.x), ("by", self.by)):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{argument} names the same thing twice: {', '.join(names)}")
        if self.holdout and not self.diagnostics:
            raise ValueError("holdout is a diagnostic, so it needs diagnostics=True")
        return self

    @property
    def holdout_share(self) -> float:
        """The share of each group to hold out; 0 when there is no holdout or a condition sets it."""
        if self.holdout is None:
            return DEFAULT_HOLDOUT if self.time and self.diagnostics else 0.0
        return 0.0 if isinstance(self.holdout, str) else self.holdout


def _margin(amount: object) -> float | str:
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?(%?)", str(amount))
    if not found:
        raise ValueError(f'"{amount}" is neither an amount of 0 or more nor a share such as "10%"')
    return f"{found[1]}%" if found[2] else float(found[1])
