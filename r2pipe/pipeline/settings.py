"""What r2pipe.yml may say."""

from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from r2pipe.errors import UsageError
from r2pipe.reading import Reading
from r2pipe.settings import Resources, Settings
from r2pipe.spec import Mode, Spec
from r2pipe.store.archives import READABLE
from r2pipe.terms.expressions import check_syntax

# Tests that compare a run with the published one. `--accept` publishes in spite of them.
CHANGE_TESTS = ("max_lost_share", "max_moved_share", "max_warned_share")
SHARE_TESTS = ("min_fitted_share", *CHANGE_TESTS, "max_refused_share", "max_outside_share")


def _parses(text: str, *, condition: bool = False) -> str:
    try:
        check_syntax(text, condition=condition)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return text


Condition = Annotated[str, AfterValidator(partial(_parses, condition=True))]
Share = Annotated[float | None, Field(ge=0, le=1)]


class Test(Settings):
    min_fitted_share: Share = None
    max_lost_share: Share = None
    max_moved_share: Share = None
    max_warned_share: Share = None
    max_refused_share: Share = None
    max_outside_share: Share = None
    expect: Condition | None = None
    where: Condition | None = None
    table: Literal[*READABLE] | None = None  # type: ignore[valid-type]
    severity: Literal["warn", "error"] = "error"

    @property
    def kind(self) -> str:
        return next(key for key in (*SHARE_TESTS, "expect") if getattr(self, key) is not None)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, key) is not None for key in (*SHARE_TESTS, "expect")) != 1:
            raise ValueError(f"a test has exactly one of {', '.join(SHARE_TESTS)} and expect")
        if self.expect is None and (self.where or self.table):
            raise ValueError(f"where and table go with expect, not with {self.kind}")
        return self


class Tested(Settings):
    tests: tuple[Test, ...] = ()
    # What a test of this kind of node can have.
    test_keys: ClassVar[tuple[str, ...]] = ("expect", "where")

    @field_validator("tests")
    @classmethod
    def _applicable(cls, tests: tuple[Test, ...]) -> tuple[Test, ...]:
        given = {key for test in tests for key in test.model_fields_set}
        if foreign := given.difference(cls.test_keys, ["severity"]):
            raise ValueError(
                f"{min(foreign)} does not apply here; a test can have {', '.join(cls.test_keys)}"
            )
        return tests


class Checked(Tested):
    contract: str | None = Field(default=None, alias="schema")
    on_invalid: Literal["error", "quarantine"] = "error"

    @property
    def can_fail(self) -> bool:
        """Whether some rows would be kept from the node's readers."""
        return bool(self.contract) or any(test.severity == "error" for test in self.tests)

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


class FitSettings(Checked, Spec):
    """A regression, apart from where its rows come from."""

    keep_runs: int | None = Field(default=None, ge=1)
    test_keys = ("min_fitted_share", *CHANGE_TESTS, "expect", "where", "table")

    @field_validator("y", "x", "weight", "time", "cluster", "absorb", "categorical", "where", "holdout")
    @classmethod
    def _syntax(cls, value: Any, info: ValidationInfo) -> Any:
        for text in value if isinstance(value, tuple | dict) else [value]:
            if isinstance(text, str):
                _parses(text, condition=info.field_name in ("where", "holdout"))
        return value

    @property
    def spec(self) -> Spec:
        return Spec.model_validate(self.model_dump(include=set(Spec.model_fields)))


class RegressionSettings(FitSettings):
    source: str = Field(alias="from")


class PredictionSettings(Tested):
    regression: str
    source: str = Field(alias="from")
    on_extrapolation: Mode = "null"
    test_keys: ClassVar[tuple[str, ...]] = ("max_refused_share", "expect", "where")
    with_residuals: ClassVar[bool] = False

    @field_validator("on_extrapolation", mode="before")
    @classmethod
    def _yaml_null(cls, value: Any) -> Any:
        return "null" if value is None else value


class ResidualSettings(PredictionSettings):
    """Predictions for rows that have the outcome."""

    test_keys = ("max_outside_share", *PredictionSettings.test_keys)
    with_residuals = True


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
    residuals: dict[str, ResidualSettings] = Field(default_factory=dict)
