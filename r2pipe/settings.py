"""The base of every validated set of options, and the resources that a job may use."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from r2pipe.errors import UsageError, suggest

DEFAULT_LOCK_TIMEOUT = 60.0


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
