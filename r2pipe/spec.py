"""What to fit and how to read it: one validated definition for Python, the command line and YAML."""

import codecs
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from r2pipe.errors import UsageError, suggest

DEFAULT_HOLDOUT = 0.2
DEFAULT_LOCK_TIMEOUT = 60.0

Mode = Literal["null", "flag", "error"]
StandardErrors = Literal["classical", "hc1", "hc3"]
FileType = Literal["text", "integer", "number", "date", "boolean"]


def as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(f'unknown key "{key}". {suggest(key, known, most=30)}')
        self.key = key


class Settings(BaseModel):
    """Frozen, and a misspelt key is an error that suggests the right one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, Mapping) else ():
            if key not in known:
                raise UnknownKeyError(str(key), known)
        return values


class Spec(Settings):
    """The arguments of `fit` that define a regression."""

    y: str
    x: Names = ()
    by: Names = ()
    time: str | None = None
    categorical: dict[str, str | None] = {}
    weight: str | None = None
    where: str | None = None
    min_rows: int = Field(default=0, ge=0)
    intercept: bool = True
    level: float = Field(default=0.95, gt=0, lt=1)
    se: StandardErrors = "classical"
    holdout: float | str | None = None
    margin: dict[str, float | str] | str = {}
    diagnostics: bool = True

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


class Reading(Settings):
    """What a file cannot say about itself."""

    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    types: dict[str, FileType] = {}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f'"{value}" is not a known encoding; try "cp1252" or "utf-16"') from None


class ReadingOptions(TypedDict, total=False):
    """`Reading`, as keyword arguments."""

    sheet: str | None
    encoding: str
    decimal: str | None
    date_order: str | None
    types: Mapping[str, str]


class Resources(Settings):
    """What DuckDB may use, and how long to wait for another writer."""

    threads: int | None = Field(default=None, ge=1)
    memory_limit: str | None = Field(default=None, pattern=r"(?i)^[\d.]+ ?[kmgt]i?b$")
    lock_timeout: float = Field(default=DEFAULT_LOCK_TIMEOUT, ge=0)


S = TypeVar("S", bound=Settings)


def validated(settings: type[S], /, **values: Any) -> S:
    try:
        return settings.model_validate(values)
    except ValidationError as error:
        raise UsageError(describe_problem(error.errors()[0])) from None


def describe_problem(problem: ErrorDetails) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
