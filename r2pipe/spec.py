"""What to fit: one validated definition for Python, the command line and YAML."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from r2pipe.columns import fold
from r2pipe.settings import Names, Settings, as_list
from r2pipe.terms.hints import formula_hint
from r2pipe.terms.spans import parse_span

Mode = Literal["null", "flag", "error"]
StandardErrors = Literal["auto", "classical", "hc1", "hc3"]


class Spec(Settings):
    """The arguments of `fit` that define a regression. Each is a command line option and a YAML key too."""

    y: str = Field(description="The outcome: a column or an expression.")
    x: Names = Field(default=(), description="A term: a column or an expression, with AS NAME to name it.")
    by: Names = Field(default=(), description="A group column.")
    time: str | Literal[False] | None = Field(
        default=None, description="The column that orders rows, or false if their order means nothing."
    )
    categorical: dict[str, str | None] = Field(
        default={}, description="A column or expression to add as dummy terms."
    )
    absorb: str | None = Field(
        default=None, description="A column or expression whose every level gets an intercept of its own."
    )
    weight: str | None = Field(default=None, description="Analytic weights.")
    where: str | None = Field(default=None, description="Fit only rows that meet this SQL condition.")
    min_rows: int = Field(default=0, ge=0, description="Leave smaller groups unfitted.")
    intercept: bool = Field(default=True, description="Whether to fit an intercept.")
    level: float = Field(default=0.95, gt=0, lt=1, description="The level of the intervals.")
    se: StandardErrors = Field(default="auto", description="The standard errors.")
    cluster: str | None = Field(
        default=None, description="A column or expression that marks rows whose errors go together."
    )
    pool: bool | Names = Field(
        default=False, description="Shrink slopes toward those of all groups (true), or of a --by column's."
    )
    window: float | str | None = Field(
        default=None, description='Also fit each window of this length, such as "52 weeks".'
    )
    every: float | str | None = Field(
        default=None, description="The time from one window to the next. Default: the window's length."
    )
    holdout: float | str | None = Field(
        default=None, description="A share or a SQL condition. Default: 0.2 with a time."
    )
    margin: dict[str, float | str] | str = Field(
        default={}, description="Widen the guard, by TERM=AMOUNT or a share such as 10%."
    )
    diagnostics: bool = Field(default=True, description="Whether to check the residuals.")

    @field_validator("x", mode="before")
    @classmethod
    def _named_terms(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return ['{} AS "{}"'.format(text, str(name).replace('"', '""')) for name, text in value.items()]

    @field_validator("categorical", mode="before")
    @classmethod
    def _references(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return dict.fromkeys(as_list(value)) if value is None or isinstance(value, Iterable) else value
        return {column: None if level is None else str(level) for column, level in value.items()}

    @field_validator("time", mode="before")
    @classmethod
    def _column_or_false(cls, value: Any) -> Any:
        # YAML and the command line give every value as text.
        if value in (True, "true", "True"):
            raise ValueError("name a column, or say false if the order of the rows means nothing")
        return False if value in ("false", "False") else value

    @field_validator("pool", mode="before")
    @classmethod
    def _flag_or_columns(cls, value: Any) -> Any:
        match as_list(value):
            case ["true" | "True"]:
                return True
            case [] | ["false" | "False"]:
                return False
            case other:
                return other

    @field_validator("window", "every")
    @classmethod
    def _span(cls, value: float | str | None) -> float | str | None:
        if value is None:
            return None
        span = parse_span(value)
        return value if span.unit else span.count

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
            if advice := formula_hint(self.y):
                raise ValueError(advice)
            besides = ", besides the effects that absorb takes out" if self.absorb else ""
            raise ValueError(f"give at least one term in x or categorical{besides}")
        for argument, names in (("x", self.x), ("by", self.by)):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{argument} names the same thing twice: {', '.join(names)}")
        if self.holdout and not self.diagnostics:
            raise ValueError("holdout is a diagnostic, so it needs diagnostics=True")
        if self.cluster is not None and self.se != "auto":
            raise ValueError(f'cluster needs se="auto", since "{self.se}" errors take rows as independent')
        if self.absorb is not None and not self.intercept:
            raise ValueError("absorb gives each level an intercept, so it cannot go with intercept=False")
        if self.pool and not self.by:
            raise ValueError("pool shares slopes between groups, so it needs by")
        for name in () if isinstance(self.pool, bool) else self.pool:
            if fold(name) not in map(fold, self.by):
                raise ValueError(f'pool names "{name}", which is not one of by: {", ".join(self.by)}')
        if self.window is not None and (self.absorb is not None or self.cluster is not None):
            other = "absorb" if self.absorb is not None else "cluster"
            raise ValueError(
                f"window cannot go with {other}. Fit the windows as a regression of their own, without it"
            )
        if self.every is not None and self.window is None:
            raise ValueError("every is the time from one window to the next, so it needs window")
        return self


def _margin(amount: object) -> float | str:
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?(%?)", str(amount))
    if not found:
        raise ValueError(f'"{amount}" is neither an amount of 0 or more nor a share such as "10%"')
    return f"{found[1]}%" if found[2] else float(found[1])
