"""The pass in time order: serial correlation, shared trends, and where each group's holdout begins."""

import numpy as np

from r2pipe import progress
from r2pipe.fitting.arrays import Floats
from r2pipe.fitting.fitted import Fitted
from r2pipe.fitting.scan import Scanner, floats

MEASURES = ("n_times", "durbin_watson", "step_slope", "step_slope_error", "cutoff")
# Fitted values whose steps vary by less than this share move in a straight line: there is no slope to take.
MIN_STEP_VARIATION = 1e-9


def serial_pass(scanner: Scanner, fitted: Fitted, n_timed: Floats) -> dict[str, Floats]:
    """`n_timed` counts each group's rows that have a time."""
    spec = fitted.design.spec
    if not (fitted.size and spec.time and spec.diagnostics):
        return dict.fromkeys(MEASURES, np.full(fitted.size, np.nan))

    progress.announce("Checking the order in time")
    sums = _sums(scanner, fitted, n_held=np.maximum(np.floor(n_timed * spec.holdout_share + 0.5), 1))
    steps = sums["n_times"] - 1
    f_variation = sums["f_square"] - sums["f_sum"] ** 2 / steps
    e_variation = sums["e_square"] - sums["e_sum"] ** 2 / steps
    covariation = sums["f_e"] - sums["f_sum"] * sums["e_sum"] / steps
    testable = (steps > 2) & (f_variation > MIN_STEP_VARIATION * sums["f_square"])
    # y's step is f's plus e's, so its slope on f's step is 1 plus e's.
    excess = np.where(testable & (not fitted.design.only_time), covariation / f_variation, np.nan)
    unexplained = np.maximum(e_variation - excess * covariation, 0)
    # Averaged by time, the residuals can be round-off although the rows' are not.
    noisy = sums["residual_square"] > MIN_STEP_VARIATION / fitted.solution.n
    return {
        "n_times": sums["n_times"],
        "durbin_watson": np.where(noisy, sums["step_square"] / sums["residual_square"], np.nan),
        "step_slope": 1 + excess,
        "step_slope_error": np.sqrt(unexplained / (steps - 2) / f_variation),
        "cutoff": sums["cutoff"],
    }


def _sums(scanner: Scanner, fitted: Fitted, n_held: Floats) -> dict[str, Floats]:
    known = {"scale": fitted.scale, "n_held": n_held}
    sums = {
        column.name: floats(column) for column in scanner.over("serial", fitted.solution, known, merge=False)
    }
    if (tied := np.flatnonzero(sums["ties"] > 0)).size:
        known = {name: values[..., tied] for name, values in known.items()}
        merged = scanner.take(tied).over("serial", fitted.solution.take(tied), known, merge=True)
        for column in merged.drop("cutoff"):  # The holdout is a share of the rows, not of the times.
            sums[column.name][tied] = floats(column)
    return sums
