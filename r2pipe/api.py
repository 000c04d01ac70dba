"""The functions of the `r2pipe` package that read rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import polars as pl

from r2pipe.evaluation import evaluate_rows
from r2pipe.fitting import fit_rows
from r2pipe.model import Model
from r2pipe.origin import Origin
from r2pipe.reading import Reading, ReadingOptions
from r2pipe.settings import DEFAULT_LOCK_TIMEOUT, Resources, as_list, validated
from r2pipe.sources import contracts, open_rows
from r2pipe.spec import Spec, StandardErrors
from r2pipe.terms import binding


def fit(
    source: Any,
    y: str,
    x: str | Sequence[str] | Mapping[str, str] = (),
    by: str | Sequence[str] | None = None,
    *,
    time: str | Literal[False] | None = None,
    categorical: str | Sequence[str] | Mapping[str, Any] | None = None,
    absorb: str | None = None,
    weight: str | None = None,
    where: str | None = None,
    min_rows: int = 0,
    intercept: bool = True,
    level: float = 0.95,
    se: StandardErrors = "auto",
    cluster: str | None = None,
    pool: bool | str | Sequence[str] = False,
    window: float | str | None = None,
    every: float | str | None = None,
    holdout: float | str | None = None,
    margin: Mapping[str, float | str] | str | None = None,
    diagnostics: bool = True,
    schema: Any = None,
    connection: Any = None,
    threads: int | None = None,
    memory_limit: str | None = None,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Fit `y` on `x` by least squares, once for each group of `by`.

    `source` is a frame, a DuckDB relation, a file or a glob; with `connection`, a table name or a SELECT.
    `y` and `x` are column names or row-wise SQL expressions. docs/fitting.md describes every argument.
    """
    given = locals()
    spec = validated(Spec, **{name: given[name] for name in Spec.model_fields})
    resources = validated(Resources, threads=threads, memory_limit=memory_limit, lock_timeout=lock_timeout)
    origin = Origin(source, connection, validated(Reading, **reading))
    needs = binding.needs_of(spec)
    contract = None if schema is None else contracts.as_schema(schema)
    if contract:
        needs = contracts.with_contract(needs, contract)
    with open_rows(origin, needs, resources, whole=bool(contract), dates=spec.time is None) as rows:
        if contract:
            rows = contracts.enforce(rows.stabilized(), contract)
        return Model.of(fit_rows(rows, spec, origin))


def evaluate(
    rows: Any,
    actual: str,
    predicted: str,
    by: str | Sequence[str] | None = None,
    *,
    weight: str | None = None,
    connection: Any = None,
    **reading: Unpack[ReadingOptions],
) -> pl.DataFrame:
    """Per group, how well `predicted` matches `actual`. R² is 1 − SS_res/SS_tot, so it can be negative."""
    keys = as_list(by)
    origin = Origin(rows, connection, validated(Reading, **reading))
    with open_rows(origin, binding.needs([actual, predicted, weight], keys), Resources()) as opened:
        return evaluate_rows(opened, actual, predicted, keys, weight)
