"""What the rules need to know of the design, as columns."""

import polars as pl

from r2pipe.diagnose.wording import shown_name
from r2pipe.estimate.covariance import se_kind
from r2pipe.terms.design import Design, Term


def of_model(design: Design) -> dict[str, pl.Expr]:
    facts = {
        "outcome": shown_name(design.outcome),
        "outcome_columns": " and ".join(column.name for column in design.outcome.columns),
        "in_changes": bool(design.outcome.lags),
        "se_method": se_kind(design),  # Unlike se_kind, it is the same for pooled groups.
        "only_time": design.only_time,
        "absorbed": design.absorb and design.absorb.name,
        "n_time_candidates": len(design.time_candidates),
        "time_candidates": ", ".join(design.time_candidates),
    }
    return {name: pl.lit(fact) for name, fact in facts.items()}


def of_terms(design: Design) -> pl.DataFrame:
    """One row for each of a group's coefficients."""
    outcome = set(design.outcome.current_columns)

    def facts(term: Term) -> dict[str, object]:
        columns = set(term.current_columns)
        others = {column for other in design.numeric if other != term for column in other.current_columns}
        return {
            "is_intercept": False,
            "shown_name": shown_name(term),
            "of_time": design.time is not None and term.columns == design.time.columns,
            "reads_outcome": int(bool(outcome) and outcome <= columns),
            "shares_column": bool(columns & others),
        }

    intercept: list[dict[str, object]] = [{"is_intercept": True}] * design.has_intercept
    return pl.DataFrame([*intercept, *map(facts, design.predictors)], infer_schema_length=None)
