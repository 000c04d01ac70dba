"""A run's result tables as one wide row a group, and finding a group by its keys."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl
from polars import col

from r2pipe import changes
from r2pipe.aligning import with_common_keys
from r2pipe.columns import match_column
from r2pipe.errors import UsageError, suggest
from r2pipe.keys import key_aliases
from r2pipe.results import Results
from r2pipe.terms.design import Design, Term

# In the order that groups are listed.
VERDICTS = ("suspect", "unclear", "clear", "not fitted")
MOST_TERMS = 6


def judged_terms(design: Design) -> list[Term]:
    """The terms that a group's verdict is about. Categories mostly adjust a term, and are not the point."""
    return list(design.numeric or design.predictors)


def main_terms(design: Design) -> list[Term]:
    """The terms to speak of. Twelve months of dummies would bury the term that they adjust."""
    return design.predictors if len(design.predictors) <= MOST_TERMS else judged_terms(design)[:MOST_TERMS]


def of(term: Term | str, name: str) -> pl.Expr:
    """What the coefficients or ranges table says of a term, in the wide rows."""
    return col(column_of(term, name))


def column_of(term: Term | str, name: str) -> str:
    return f"{name} of {term if isinstance(term, str) else term.name}"


class Groups:
    """A group is known by its position in the summary. `before` is the run to tell changes from."""

    def __init__(self, results: Results, before: Results | None = None) -> None:
        self.results, self.design, self.before = results, results.design, before
        self._names = key_aliases(len(self.design.keys))
        self._keys = results.summary.get_columns()[: len(self._names)]

    def _placed(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table with `position` in place of its keys, less the groups that this run lacks."""
        if not self._keys:
            return table.with_columns(position=pl.zeros(table.height, pl.UInt32, eager=True))
        keys = self.results.positional("summary")[self._names].with_row_index("position")
        table, keys = with_common_keys([table, keys], self._names)
        placed = table.join(keys, self._names, nulls_equal=True, maintain_order="left")
        return placed.drop(self._names)

    def _table(self, suffix: str) -> pl.DataFrame:
        return self._placed(self.results.positional(suffix))

    @cached_property
    def findings(self) -> pl.DataFrame:
        return self._table("findings")

    @cached_property
    def windows(self) -> pl.DataFrame:
        return self._table("windows").drop_nulls("estimate")

    @cached_property
    def changes(self) -> pl.DataFrame | None:
        """None if there is no run before, or if it had another outcome or other group columns."""
        try:
            return changes.diff(self.before, self.results) if self.before else None
        except UsageError:
            return None

    @cached_property
    def wide(self) -> pl.DataFrame:
        """A row for each group, in order: its summary, its verdict, and the columns that `of` names."""
        results, design = self.results, self.design
        wide = self._table("summary")
        coefficients = self._table("coefficients").with_columns(_verdict(wide["n_warnings"]))
        ranges = self._table("ranges").filter(col("role").is_in(["predictor", "input", "outcome"]))
        windows = self.windows.group_by("position", "term").agg(
            n_windows=pl.len(),
            lowest=col("estimate").min(),
            highest=col("estimate").max(),
            latest=col("estimate").sort_by("window_end").last(),
        )
        main = [term.name for term in main_terms(design)]
        tables = [
            (coefficients, self.coefficient_names),
            (ranges.drop("run_id"), [term.name for role, term in design.ranged if role != "time"]),
            (windows, main),
        ]
        others = [
            self.findings.group_by("position").agg("code", "severity", "message"),
            self._table("effects").group_by("position").agg(absorbed="level"),
        ]
        if self.before and self.changes is not None:
            aliases = dict(zip(self.changes.columns, self._names, strict=False))
            changed = self._placed(self.changes.rename(aliases))
            earlier = self._placed(self.before.positional("coefficients"))
            tables.append((changed.select("position", "term", "change"), main))
            tables.append((earlier.select("position", "term", before="estimate"), self.coefficient_names))
            others.append(changed.group_by("position").agg(changes="change"))
        for table, terms in tables:
            others += [_of_term(table, term) for term in dict.fromkeys(terms)]
        wide = wide.hstack([column for other in others for column in _aligned(other, wide)])
        # Unlike min_value and max_value, these leave out a term's stray values.
        ends = {
            column_of(term, end): pl.lit(results.scoring[end]).list.get(i)
            for i, (role, term) in enumerate(design.ranged)
            if role != "time"
            for end in ("low", "high")
        }
        verdicts = [of(term, "verdict") for term in judged_terms(design)]
        return wide.with_columns(
            results.scoring["seen"],
            **ends,
            verdict=pl.when(col("fit_status") != "ok")
            .then(pl.lit("not fitted"))
            .when(pl.any_horizontal(verdict == "suspect" for verdict in verdicts))
            .then(pl.lit("suspect"))
            .when(pl.any_horizontal(verdict == "clear" for verdict in verdicts))
            .then(pl.lit("clear"))
            .otherwise(pl.lit("unclear")),
        )

    @property
    def coefficient_names(self) -> list[str]:
        intercept = self.design.has_intercept
        return ["(intercept)"] * intercept + [term.name for term in self.design.predictors]

    def worst_first(self) -> list[int]:
        """Suspect groups, then unclear, clear and unfitted ones; each by warnings, then by out-of-sample R²."""
        order = pl.arg_sort_by(
            col("verdict").cast(pl.Enum(VERDICTS)),
            -col("n_warnings").fill_null(0),
            pl.coalesce("holdout_r2", "loo_r2", "r2"),
            maintain_order=True,
        )
        return self.wide.select(order).to_series().to_list()

    def texts(self) -> list[pl.Series]:
        """Each key column as text. NULL stays NULL."""
        return [
            pl.Series([each if each is None else str(each) for each in key], dtype=pl.String)
            if key.dtype.is_nested() or key.dtype in (pl.Binary, pl.Duration)
            else key.cast(pl.String)
            for key in self._keys
        ]

    def label(self, position: int) -> str:
        pairs = zip(self.design.spec.by, self._keys, strict=True)
        return ", ".join(f"{name} = {_shown(key[position])}" for name, key in pairs)

    def find(self, group: Any) -> int:
        """The position of a group given as {column: key}, a tuple of keys, or one key."""
        by = self.design.spec.by
        if isinstance(group, Mapping):
            given = {match_column(name, by) or name: value for name, value in group.items()}
        else:
            given = dict(zip(by, group if isinstance(group, tuple | list) else [group], strict=False))
        if not by or given.keys() != set(by):
            raise UsageError(f"Name a group by {', '.join(by)}." if by else "This model has only one group.")
        matches = pl.repeat(True, self.results.summary.height, eager=True)
        for name, key, text in zip(by, self._keys, self.texts(), strict=True):
            same = _equals(key, text, given[name])
            if not same.any():
                known = text.drop_nulls().head(5000)
                raise UsageError(f"No group has {name} = {given[name]}. {suggest(str(given[name]), known)}")
            matches &= same
        if not matches.any():
            raise UsageError(f"No group has all of {given}.")
        return int(matches.arg_true()[0])


def _verdict(n_warnings: pl.Series) -> pl.Expr:
    """A run of format 1 has no verdicts, and its findings name no term, so any warning counts against all."""
    return col("verdict").fill_null(
        pl.when(col("estimate").is_null())
        .then(None)
        .when(pl.lit(n_warnings).gather(col("position")) > 0)
        .then(pl.lit("suspect"))
        .when(col("q_value") < 0.05)
        .then(pl.lit("clear"))
        .otherwise(pl.lit("unclear"))
    )


def _of_term(table: pl.DataFrame, term: str) -> pl.DataFrame:
    rows = table.filter(term=term).drop("term").unique("position")
    return rows.rename(lambda name: name if name == "position" else column_of(term, name))


def _aligned(table: pl.DataFrame, wide: pl.DataFrame) -> pl.DataFrame:
    return wide.select("position").join(table, "position", "left", maintain_order="left").drop("position")


def _shown(key: Any) -> str:
    if key is None:
        return "NULL"
    return f'"{key}"' if isinstance(key, str) and (key in ("", "NULL") or key != key.strip()) else str(key)


def _equals(key: pl.Series, text: pl.Series, value: Any) -> pl.Series:
    if isinstance(value, str):
        # The command line has only the word for a NULL key, so it means that unless a key is spelled so.
        same = text.eq_missing(value)
        return key.is_null() if value == "NULL" and not same.any() else same
    return pl.Series([each == value for each in key])
