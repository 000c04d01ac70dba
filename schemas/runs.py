"""The run log, and the changes between two runs."""

from datetime import datetime

import polars as pl
from polars import col

from r2pipe.schemas.table import Table, optional, required


class Changes(Table):
    """One row per group, or group and term, that differs between two runs."""

    _unique = ("term",)

    change: str = required(
        "group_added, group_removed, group_unfitted, term_added, term_removed, rebased or moved."
    )
    term: str = optional("The term, unless the whole group came or went.")
    estimate_before: float = optional("Its estimate in the earlier run.")
    estimate_after: float = optional("Its estimate in the later run.")
    z_value: float = optional("The move, in standard errors of the difference.")


class Runs(Table):
    """One row per run of a regression, failed ones too."""

    _unique = ("name", "run_id")

    run_id: str = required("The run.")
    name: str = required("The regression.")
    status: str = required("success or failed.")
    started_at: datetime = required("When the fit began, in UTC.")
    finished_at: datetime = required("When the run was published or failed, in UTC.")
    n_rows: int = optional("Rows read, dropped ones included.")
    n_dropped: int = optional("Rows left out.")
    n_groups: int = optional("Groups in the input.")
    n_fitted: int = optional("Groups with fit_status ok.")
    source: str = optional("The file or table that was fitted, as JSON.")
    spec: str = optional("The arguments of the fit, as JSON.")
    design: str = optional("The terms as SQL, as JSON. Its layout is internal.")
    layout: str = optional("The suffix of the tables that hold this run's rows.")
    format_version: int = required("The storage format.")
    package_version: str = required("The r2pipe release that wrote the run.")
    error: str = optional("Why the run failed.")
    accepted: str = optional("The failed tests that the run was published in spite of.")
    invocation_id: str = optional("The dbt invocation that made the run.")

    @classmethod
    def rules(cls) -> dict[str, pl.Expr]:
        return {"an error exactly when failed": (col("status") == "failed") == col("error").is_not_null()}


class Publications(Table):
    """One row each time that a run of a regression became the published one."""

    _unique = ("name", "number")

    name: str = required("The regression.")
    number: int = required("Counts the regression's rows here, from 1.")
    action: str = required("publish or rollback.")
    run_id: str = required("The run that was published.")
    replaced_run_id: str = optional("The run that was published until then.")
    published_at: datetime = required("When, in UTC.")
