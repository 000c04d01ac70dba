"""NAME_wide: one row per group, with columns for each numeric term, for tools that cannot pivot."""

import re
import unicodedata
from collections.abc import Callable
from itertools import count

from r2pipe.engines.base import Engine
from r2pipe.schemas.results import Coefficients, Summary
from r2pipe.terms.design import Design

GROUP_COLUMNS = ("fit_status", "n_obs", "r2")
TERM_COLUMNS = ("estimate", "conf_low", "conf_high", "verdict")
# With a number and a suffix, a name must fit PostgreSQL's 63 bytes.
LONGEST_STEM = 48


def wide_query(engine: Engine, design: Design, relation: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    """The native query, and its columns' comments. `relation` gives a result table for its suffix."""
    keys, stored = design.key_names, Coefficients.names(design.key_names)
    comments = dict.fromkeys(keys, "A group column.")
    comments |= {column: Summary.comments()[column] for column in (*GROUP_COLUMNS, "run_id")}
    pivoted = []
    for term in design.numeric:
        stem = _free_stem(term.name, {column.casefold() for column in comments})
        for column in TERM_COLUMNS:
            pivoted.append((f"{stem}_{column}", term.name, stored[column]))
            comments[f"{stem}_{column}"] = f"For {term.name}: {Coefficients.comments()[column]}"
    sql = engine.render(
        "store/wide",
        keys=keys,
        summary=relation("summary"),
        coefficients=relation("coefficients"),
        group_columns=GROUP_COLUMNS,
        term_columns=[stored[column] for column in TERM_COLUMNS],
        pivoted=pivoted,
    )
    return engine.translate(sql), comments


def _free_stem(term: str, taken: set[str]) -> str:
    """A name that needs no quotes: ln(price) becomes ln_price, and a second such name ln_price_2."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", term.casefold()) if not unicodedata.combining(c))
    stem = "_".join(re.findall("[a-z0-9]+", plain))
    stem = (stem if stem[:1].isalpha() else f"term_{stem}")[:LONGEST_STEM].rstrip("_")
    stems = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(each for each in stems if taken.isdisjoint(f"{each}_{column}" for column in TERM_COLUMNS))
