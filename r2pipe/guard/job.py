"""The columns that scoring reads from new rows, and those that it adds to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from r2pipe.columns import (
    TYPE_PATTERNS,
    Kind,
    Use,
    comparable_kinds,
    find_column,
    fold,
    kind_of,
    match_column,
)
from r2pipe.errors import UsageError
from r2pipe.terms.design import Column, Design, Key, Label, Term

ORIGINAL_SCALE = ("pred_original", "pred_original_low", "pred_original_high")
RESIDUALS = ("residual", "residual_z", "outside_interval")
_KIND_NAMES: dict[Kind, str] = {
    "integer": "numbers", "number": "numbers", "boolean": "booleans", "date": "dates", "timestamp": "times",
    "text": "text",
}  # fmt: skip


@dataclass(frozen=True)
class Job:
    """Predictions from a design, with their residuals if asked."""

    design: Design
    residuals: bool = False

    @property
    def terms(self) -> list[Term]:
        return self.design.variables if self.residuals else self.design.predictors

    @property
    def has_lags(self) -> bool:
        return any(term.lags for term in self.terms)

    @property
    def tables(self) -> list[str]:
        """The suffixes of the result tables that the query reads."""
        return ["model", "level_model"] if self.design.absorb else ["model"]

    @property
    def required(self) -> list[Column]:
        return self.design.columns_for(self.terms)

    @property
    def optional(self) -> list[Column]:
        """The columns behind the weight. A row without them is taken to have its group's mean weight."""
        weight, required = self.design.weight, self.required
        return [column for column in weight.columns if column not in required] if weight else []

    @property
    def classes(self) -> list[Label]:
        """What has levels, each of which a group has seen or not."""
        return [*self.design.categories, *filter(None, [self.design.absorb])]

    @property
    def keys_and_level(self) -> list[Key | Label]:
        return [*self.design.keys, *filter(None, [self.design.absorb])]

    @property
    def labels(self) -> list[Column]:
        """The columns whose values must equal fitted ones: keys, and plain columns that hold levels."""
        plain = (label.columns[0] for label in self.classes if label.sql == label.columns[0].alias)
        return list(dict.fromkeys([*(key.column for key in self.design.keys), *plain]))

    @property
    def outputs(self) -> list[str]:
        original = ORIGINAL_SCALE if self.design.outcome.form == "log" else ()
        verdict = ("pred_status", "pred_reason", "pred_leverage", "pred_run_id")
        return ["pred", "pred_low", "pred_high", *original, *verdict, *(RESIDUALS if self.residuals else ())]

    def find(self, names: Sequence[str]) -> dict[Column, str]:
        """How the new rows spell each column that they must or may bring."""
        if taken := {fold(name) for name in names}.intersection(self.outputs):
            raise UsageError(f'The new rows already have a column "{min(taken)}". Rename it first.')
        brought = {column: name for column in self.optional if (name := match_column(column.name, names))}
        return {column: find_column(column.name, names) for column in self.required} | brought

    def needs(self, names: Sequence[str]) -> dict[str, Use]:
        """A file's columns are read as the types that the model was fitted on, so that its keys match."""
        labels = self.labels

        def use(column: Column) -> Use:
            if column.kind in ("date", "timestamp"):
                return "date"
            if column.kind == "integer":
                return "integer" if column in labels else "number"
            return "text" if column.kind == "other" else column.kind

        return {name: use(column) for column, name in self.find(names).items()}

    def check(self, types: Mapping[str, str]) -> dict[Column, str]:
        """Like `find`, and raises if a column has a type that the model cannot take."""
        found = self.find(list(types))
        for column, name in found.items():
            if kind_of(types[name]) in unsuitable_kinds(column):
                raise UsageError(mismatch(column))
        return found


def unsuitable_kinds(column: Column) -> list[Kind]:
    if column.kind == "other":
        return []
    return [kind for kind in TYPE_PATTERNS if kind not in comparable_kinds(column.kind)]


def mismatch(column: Column) -> str:
    return (
        f'"{column.name}" held {_KIND_NAMES[column.kind]} when the model was fitted, and has another type '
        f"in the new rows. Cast it to {column.type}."
    )
