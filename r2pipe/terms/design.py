"""The design of a regression: its terms as SQL over fixed column names, stored with every run."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from r2pipe.columns import Kind, fold, kind_of
from r2pipe.spec import Spec
from r2pipe.terms.calendar import Calendar
from r2pipe.terms.spans import Span, parse_span

DEFAULT_HOLDOUT = 0.2

Form = Literal["column", "log", "expression", "dummy"]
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

    @property
    def exact(self) -> str:
        """SQL for the column, under which only identical values are equal."""
        return exact_text(self.alias) if self.kind == "text" else self.alias


def exact_text(sql: str) -> str:
    return f"(CAST({sql} AS VARCHAR) COLLATE C)"


class Key(Part):
    """A group column, and its name in the result tables."""

    name: str
    column: Column

    @property
    def sql(self) -> str:
        return self.column.alias

    @property
    def kind(self) -> Kind:
        return self.column.kind


class Lag(Part):
    """A column as it was some periods earlier in the row's series."""

    column: Column
    periods: int

    @property
    def alias(self) -> str:
        return f"{self.column.alias}_lag{self.periods}"


class Shift(Part):
    """What a term is that is one call of lag or diff. `of` and `form` describe the expression inside."""

    kind: Literal["lag", "diff"]
    periods: int
    of: str
    form: Form


class Term(Part):
    """A number that each row has. `kind` is what it was before it became a double."""

    name: str
    sql: str
    kind: Kind
    columns: tuple[Column, ...]
    precision: float
    form: Form
    # What lag and diff read of earlier rows, and the columns that are read only there.
    lags: tuple[Lag, ...] = ()
    only_lagged: tuple[Column, ...] = ()
    shift: Shift | None = None

    @property
    def current_columns(self) -> list[Column]:
        """The columns that are read in the row's own period."""
        return [column for column in self.columns if column not in self.only_lagged]


class Level(Part):
    label: str
    literal: str


class Label(Part):
    """A value that sorts rows into classes. As text it is compared exactly, whatever its collation."""

    name: str
    sql: str
    type: str
    columns: tuple[Column, ...]

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)


class Category(Label):
    """Each level of a categorical but the reference has a dummy term."""

    levels: tuple[Level, ...] = ()
    reference: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """There a category is always a single column."""
        if "column" not in stored:
            return stored
        return stored | {"type": stored["column"]["type"], "columns": [stored["column"]]}

    def dummy(self, level: Level) -> Term:
        return Term(
            name=f"{self.name}={level.label}",
            sql=f"CAST(CASE WHEN {self.sql} = {level.literal} THEN 1 ELSE 0 END AS DOUBLE)",
            kind="boolean",
            columns=self.columns,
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
    # Whether the time was found among the columns, and the columns that it could be if there were several.
    time_detected: bool = False
    time_candidates: tuple[str, ...] = ()
    cluster: Label | None = None
    absorb: Label | None = None
    calendar: Calendar | None = None  # Only a design with lags has one.

    @property
    def longest_lag(self) -> int:
        return max((lag.periods for term in (*self.numeric, self.outcome) for lag in term.lags), default=0)

    @property
    def series(self) -> list[str]:
        """SQL for what the rows of one series share: their group, and their absorbed level."""
        return [*(key.column.exact for key in self.keys), *([self.absorb.sql] if self.absorb else [])]

    @property
    def series_columns(self) -> list[Column]:
        """The columns that give a row's series and its place in it."""
        return _columns([key.column for key in self.keys], [self.absorb, self.time])

    @property
    def holdout_share(self) -> float:
        """The share of each group to hold out; 0 when there is no holdout or a condition sets it."""
        if self.spec.holdout is None:
            return DEFAULT_HOLDOUT if self.time and self.spec.diagnostics else 0.0
        return 0.0 if isinstance(self.spec.holdout, str) else self.spec.holdout

    @property
    def window(self) -> Span | None:
        return parse_span(self.spec.window) if self.spec.window else None

    @property
    def every(self) -> Span | None:
        return parse_span(self.spec.every) if self.spec.every else self.window

    @property
    def pool_keys(self) -> list[int] | None:
        """Where the pool's columns are among the keys: empty for one pool of all, None without pooling."""
        if isinstance(self.spec.pool, bool):
            return [] if self.spec.pool else None
        pooled = {fold(name) for name in self.spec.pool}
        return [i for i, name in enumerate(self.spec.by) if fold(name) in pooled]

    @property
    def has_intercept(self) -> bool:
        """Whether it is one of the coefficients. Absorbed levels each have their own instead."""
        return self.spec.intercept and not self.absorb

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

    def columns_for(self, terms: Sequence[Term]) -> list[Column]:
        """The columns that new rows must bring, for their model to be found and these terms computed."""
        time = self.time if any(term.lags for term in terms) else None
        return _columns([key.column for key in self.keys], [*terms, *self.categories, self.absorb, time])

    @property
    def scoring_columns(self) -> list[Column]:
        return self.columns_for(self.numeric)

    @property
    def columns(self) -> list[Column]:
        """The columns that the fit reads."""
        return _columns(self.scoring_columns, [self.outcome, self.weight, self.time, self.cluster])

    @property
    def signature(self) -> str:
        """Equal for two designs when one scoring query serves both."""
        columns = [(column.name, column.alias, column.kind) for column in self.scoring_columns]
        terms = [(term.name, term.sql, term.form) for term in self.measured]
        parts: list[object] = [len(self.keys), columns, terms, bool(self.spec.margin)]
        parts += [(part.name, part.sql) for part in (self.absorb, self.weight) if part]
        if self.calendar:
            parts.append(self.calendar)
        return sha256(repr(tuple(parts)).encode()).hexdigest()[:12]

    @property
    def only_time(self) -> bool:
        """Whether the predictors are functions of time alone, so that a trend is the point of the model."""
        return self.time is not None and all(term.columns == self.time.columns for term in self.predictors)


def _columns(first: list[Column], parts: Iterable[Term | Label | None]) -> list[Column]:
    return list(dict.fromkeys([*first, *(column for part in parts if part for column in part.columns)]))
