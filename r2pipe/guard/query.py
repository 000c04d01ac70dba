"""Renders the one scoring query, sql/score/predict.sql."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Self, get_args

import numpy as np
import polars as pl

from r2pipe.columns import TYPE_PATTERNS
from r2pipe.engines.base import Name
from r2pipe.engines.dialects import Dialect
from r2pipe.errors import UsageError, suggest
from r2pipe.guard.job import Job, mismatch, unsuitable_kinds
from r2pipe.keys import key_aliases
from r2pipe.passes.records import from_lists
from r2pipe.results import Results
from r2pipe.spec import Mode
from r2pipe.templates import quote_name, quote_text, render
from r2pipe.terms.design import Column, Design, Label, Term

# With more terms than this, a group's lists stay lists; see sql/score/lists.sql. At 30, the whole guard
# would pass PostgreSQL's limit on columns.
MOST_UNPACKED_TERMS = 20
# Each kind of float, as any engine spells it, and the largest whole number that no other rounds to.
_FLOATS = {"FLOAT": ("float|real", 2**24 - 1), "DOUBLE": ("double.*", 2**53 - 1)}
_EXACT_TYPES = f"{TYPE_PATTERNS['integer']}|decimal.*|numeric.*"


@dataclass(frozen=True)
class Guard:
    """The parts of the guard that a model needs. The query leaves out the rest, to be short and quick."""

    signature: str
    run_id: str | None
    nullable: list[bool]
    aliased: Sequence[int]
    n_isolated: int
    with_strays: Sequence[int]  # The terms that have stray values in some group.

    @classmethod
    def of(cls, results: Results) -> Self:
        """The guard of this run alone."""
        table, design = results.scoring, results.design
        scale = from_lists(table["scale"].drop_nulls(), len(design.variables))
        listed = table["strays"].filter(table["strays"].list.len() > 0)
        bounds = np.array(listed.to_list()).reshape(len(listed), 4, len(design.numeric))
        return cls(
            signature=table["signature"][0],
            run_id=results.run_id,
            nullable=[table[alias].has_nulls() for alias in key_aliases(len(design.keys))],
            aliased=np.flatnonzero((scale[:-1] == 0).any(axis=1)).tolist(),
            n_isolated=table.select(pl.col("lone").list.len().max()).item() or 0,
            with_strays=np.flatnonzero(np.isfinite(bounds[:, 1:3]).any(axis=(0, 1))).tolist(),
        )

    @classmethod
    def of_any_run(cls, design: Design) -> Self:
        """The whole guard: its query suits every run of this design, and fails for any other."""
        terms = len(design.predictors)
        return cls(
            signature=design.signature,
            run_id=None,
            nullable=[True] * len(design.keys),
            aliased=range(terms),
            n_isolated=terms + 2,  # A row for each coefficient, and a remote one.
            with_strays=range(len(design.numeric)),
        )

    @classmethod
    def from_now_on(cls, results: Results) -> Self:
        """The whole guard, for this run and later ones like it."""
        guard = replace(cls.of_any_run(results.design), signature=results.scoring["signature"][0])
        # A run of format 1 knows nothing of strays, and its published table may lack their columns.
        return replace(guard, with_strays=()) if results.scoring["strays"].is_null().all() else guard


def mode_literal(mode: str) -> str:
    if mode not in get_args(Mode):
        raise UsageError(f'on_extrapolation cannot be "{mode}". {suggest(str(mode), get_args(Mode))}')
    return quote_text(mode)


def scoring_query(
    job: Job,
    guard: Guard,
    dialect: Dialect,
    *,
    relation: str,
    tables: Mapping[str, str],
    mode: str,
    found: Mapping[Column, str] = {},
    passed: str = "input_row.*",
) -> str:
    """The query, in DuckDB's dialect. `relation` and `mode` are SQL, as are `tables`, by their suffixes.

    `found` says how the rows spell their columns, and `passed` selects what comes back of them.
    """
    design, columns = job.design, [*job.required, *job.optional]
    first_levels = [0, *accumulate(len(category.levels) for category in design.categories)]
    return render(
        "score/predict",
        job=job,
        design=design,
        guard=guard,
        dialect=dialect,
        relation=relation,
        tables=tables,
        mode=mode,
        passed=passed,
        wide=len(design.predictors) > MOST_UNPACKED_TERMS,
        spelled={column: quote_name(found.get(column, column.name)) for column in columns},
        type_checks=[
            (column, f"^({'|'.join(TYPE_PATTERNS[kind] for kind in kinds)})$", f"r2pipe: {mismatch(column)}")
            for column in columns
            if column not in found and (kinds := unsuitable_kinds(column))
        ],
        inexact={
            column: _inexact_matches(column) for column in job.labels if column.kind in ("integer", "number")
        },
        categories=list(zip(design.categories, first_levels, strict=False)),
        n_levels=first_levels[-1],
        inputs_behind=partial(_inputs_behind, design),
    )


def _inexact_matches(column: Column) -> list[tuple[str, int]]:
    """The types that a numeric label cannot be compared with exactly, and beyond what size."""
    if column.type in _FLOATS:
        return [(f"^({_EXACT_TYPES})$", _FLOATS[column.type][1])]
    return [(f"^({types})$", limit) for types, limit in _FLOATS.values()]


def _inputs_behind(design: Design, term: Term) -> list[tuple[int, Term]]:
    """The plain columns that an expression reads, each with its position among the ranges."""
    return [
        (position, raw)
        for position, (role, raw) in enumerate(design.ranged if term.form != "column" else ())
        if role in ("predictor", "input") and raw.form == "column" and raw.columns[0] in term.current_columns
    ]


def query_text(
    job: Job, guard: Guard, dialect: Dialect, table: str, tables: Mapping[str, str], mode: str
) -> str:
    """The query in a dialect, for a table whose columns are not known yet."""
    relation = dialect.table_name(table).sql("duckdb", identify=True)
    query = scoring_query(job, guard, dialect, relation=relation, tables=tables, mode=mode_literal(mode))
    return dialect.translate(query)


def stored_query(
    design: Design, table: str, name: Name, dialect: Dialect, mode: str, residuals: bool = False
) -> str:
    """The query for whichever run of this design is published under `name`."""
    job = Job(design, residuals)
    return query_text(job, Guard.of_any_run(design), dialect, table, stored_tables(job, name), mode)


def stored_tables(job: Job, name: Name) -> dict[str, str]:
    return {suffix: name.sibling(f"{name.base}_{suffix}").sql for suffix in job.tables}


def inline_tables(job: Job, results: Results) -> dict[str, str]:
    labels: list[Column | Label] = [
        *(key.column for key in job.design.keys),
        *filter(None, [job.design.absorb]),
    ]
    types = ["VARCHAR" if label.kind == "text" else label.type for label in labels]
    key_types = dict(zip(key_aliases(len(types)), types, strict=True))
    return {
        suffix: render("score/inline_model", table=results.tables[suffix], key_types=key_types)
        for suffix in job.tables
    }
