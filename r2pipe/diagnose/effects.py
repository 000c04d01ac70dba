"""What absorbed effects do to R² and to the slopes."""

import polars as pl
from polars import col

from r2pipe.diagnose.rule import CLEAR, Rule, value
from r2pipe.diagnose.wording import number, percent

# Neither is a warning: the fit with the effects is the cure, and these say how to read it.
SIGN_FLIP = Rule(
    code="sign_flip",
    scope="term",
    value=col("estimate") / col("without_effects_estimate"),
    side="below",
    threshold=0,
    # A slope near zero changes sign by chance, so both must stand out of the rows' own noise.
    also=(col("without_effects_p_value") < CLEAR) & (col("classical_t").abs() > 2),
    warning=False,
    evidence=pl.format(
        "The coefficient of {} is {} without the effects of {}, and {} with them. Comparing levels with each "
        "other says the opposite of comparing rows within a level.",
        "term",
        number(col("without_effects_estimate")),
        "absorbed",
        number(col("estimate")),
    ),
)

R2_FROM_EFFECTS = Rule(
    code="r2_from_effects",
    value=col("within_r2"),
    side="below",
    threshold=col("r2") / 2,
    also=col("r2") > 0.5,
    warning=False,
    evidence=pl.format(
        "R² is {}, but the effects of {} alone reach {}. The terms account for {} of the variation within levels.",
        number(col("r2")),
        "absorbed",
        number(1 - (1 - col("r2")) / (1 - value)),
        percent(value),
    ),
)

RULES = (SIGN_FLIP, R2_FROM_EFFECTS)
