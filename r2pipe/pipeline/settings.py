"""What r2pipe.yml may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from r2pipe.reading import Reading
from r2pipe.settings import Resources, Settings
from r2pipe.spec import Mode, Spec


class Test(Settings):
    min_fitted_share: float | None = Field(default=None, ge=0, le=1)
    max_refused_share: float | None = Field(default=None, ge=0, le=1)
    expect: str | None = None
    table: Literal["summary", "coefficients", "ranges", "findings"] | None = None
    severity: Literal["warn", "error"] = "error"

    @property
    def kinds(self) -> set[str]:
        return self.model_fields_set - {"severity"}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.min_fitted_share, self.max_refused_share, self.expect].count(None) != 2:
            raise ValueError("a test has exactly one of min_fitted_share, max_refused_share and expect")
        return self


def _only(tests: tuple[Test, ...], *kinds: str) -> tuple[Test, ...]:
    if foreign := {kind for test in tests for kind in test.kinds}.difference(kinds):
        raise ValueError(f"{foreign.pop()} does not apply here; a test can have {', '.join(kinds)}")
    return tests


class Checked(Settings):
    contract: str | None = Field(default=None, alias="schema")
    on_invalid: Literal["error", "quarantine"] = "error"
    tests: tuple[Test, ...] = ()

    @field_validator("tests")
    @classmethod
    def _applicable(cls, tests: tuple[Test, ...]) -> tuple[Test, ...]:
        return _only(tests, "expect")

    @model_validator(mode="after")
    def _quarantine_needs_contract(self) -> Self:
        if self.on_invalid == "quarantine" and not self.contract:
            raise ValueError("on_invalid needs a schema to say which rows are invalid")
        return self


class SourceSettings(Checked, Reading):
    path: str | None = None
    table: str | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("a source has either a path or a table")
        return self


class ModelSettings(Checked):
    materialized: Literal["view", "table"] = "view"


class RegressionSettings(Checked, Spec):
    source: str = Field(alias="from")
    keep_runs: int | None = Field(default=None, ge=1)

    @field_validator("tests")
    @classmethod
    def _applicable(cls, tests: tuple[Test, ...]) -> tuple[Test, ...]:
        return _only(tests, "min_fitted_share", "expect", "table")


class PredictionSettings(Settings):
    regression: str
    source: str = Field(alias="from")
    on_extrapolation: Mode = "null"
    tests: tuple[Test, ...] = ()

    @field_validator("on_extrapolation", mode="before")
    @classmethod
    def _yaml_null(cls, value: Any) -> Any:
        return "null" if value is None else value

    @field_validator("tests")
    @classmethod
    def _applicable(cls, tests: tuple[Test, ...]) -> tuple[Test, ...]:
        return _only(tests, "max_refused_share", "expect")


class ProjectSettings(Resources):
    database: str
    target_schema: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z_]\w*$")] | None = None
    export: str | None = None
    keep_runs: int | None = Field(default=None, ge=1)
    vars: Any = None
    sources: dict[str, SourceSettings] = Field(default_factory=dict)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    regressions: dict[str, RegressionSettings] = Field(default_factory=dict)
    predictions: dict[str, PredictionSettings] = Field(default_factory=dict)
