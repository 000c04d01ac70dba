"""The design of a regression: its terms as SQL over fixed column names, stored with every run."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, ConfigDict

from r2pipe.columns import Kind, kind_of
from r2pipe.spec import Spec

Role = Literal["predictor", "outcome", "time", "input"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Column(Part):
    """A column of the source. Queries know it by its alias: c0, c1 and so on."""

    name: str
    type: str
    alias: str

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)


class Key(Part):
    """A group column, and its name in the result tables."""

    name: str
    column: Column


class Term(Part):
    """A number that each row has. `kind` is what it was before it became a double."""

    name: str
    sql: str
    kind: Kind
    columns: tuple[Column, ...]
    precision: float
    form: Literal["column", "log", "expression", "dummy"]


class Level(Part):
    label: str
    literal: str


class Category(Part):
    """A categorical column. Each of its levels but the reference has a dummy term."""

    name: str
    column: Column
    sql: str
    levels: tuple[Level, ...] = ()
    reference: str | None = None

    def dummy(self, level: Level) -> Term:
        return Term(
            name=f"{self.name}={level.label}",
            sql=f"CAST(CASE WHEN {self.sql} = {level.literal} THEN 1 ELSE 0 END AS DOUBLE)",
            kind="boolean",
            columns=(self.column,),
            precision=0.0,
            form="dummy",
        )

    @property
    def dummies(self) -> list[Term]:
        return [self.dummy(level) for level in self.levels if level.label != self.reference]


class Design(Part):
    spec: Spec
    keys: tuple[Key, ...]
    outcome: Term
    numeric: tuple[Term, ...]
    categories: tuple[Category, ...] = ()
    inputs: tuple[Term, ...] = ()
    weight: Term | None = None
    time: Term | None = None

    @property
    def key_names(self) -> list[str]:
        return [key.name for key in self.keys]

    @property
    def predictors(self) -> list[Term]:
        return [*self.numeric, *(dummy for category in self.categories for dummy in category.dummies)]

    @property
    def variables(self) -> list[Term]:
        """What the method calls z: the predictors, then the outcome."""
        return [*self.predictors, self.outcome]

    @property
    def ranged(self) -> list[tuple[Role, Term]]:
        """The rows of a group in the ranges table."""
        ranged: list[tuple[Role, Term]] = [("predictor", term) for term in self.predictors]
        ranged.append(("outcome", self.outcome))
        if self.time:
            ranged.append(("time", self.time))
        ranged.extend(("input", term) for term in self.inputs)
        return ranged

    @property
    def references(self) -> list[Term]:
        """Dummies of the reference levels: no terms, but the guard must know which groups have them."""
        return [
            category.dummy(level)
            for category in self.categories
            for level in category.levels
            if level.label == category.reference
        ]

    @property
    def measured(self) -> list[Term]:
        """Everything whose minimum and maximum the first pass takes, starting with the variables."""
        return [*(term for _, term in self.ranged), *self.references]

    @property
    def scoring_columns(self) -> list[Column]:
        """The columns that new rows must bring."""
        return _unique(
            [
                *(key.column for key in self.keys),
                *(column for term in self.numeric for column in term.columns),
                *(category.column for category in self.categories),
            ]
        )

    @property
    def columns(self) -> list[Column]:
        terms = filter(None, [self.outcome, self.weight, self.time])
        return _unique([*self.scoring_columns, *(column for term in terms for column in term.columns)])

    @property
    def signature(self) -> str:
        """Equal for two designs when one scoring query serves both."""
        columns = [(column.name, column.alias, column.kind) for column in self.scoring_columns]
        terms = [(term.name, term.sql, term.form) for term in self.measured]
        return sha256(repr((len(self.keys), columns, terms, bool(self.spec.margin))).encode()).hexdigest()[
            :12
        ]

    @property
    def only_time(self) -> bool:
        """Whether the predictors are functions of time alone, so that a trend is the point of the model."""
        return self.time is not None and all(term.columns == self.time.columns for term in self.predictors)


def _unique(columns: list[Column]) -> list[Column]:
    return list(dict.fromkeys(columns))
