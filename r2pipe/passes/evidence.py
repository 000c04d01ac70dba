"""The passes that only the checks need."""

from dataclasses import dataclass

import numpy as np

from r2pipe.estimate.fitted import Fitted
from r2pipe.passes.checks import ResidualSums
from r2pipe.passes.holdout import HoldoutSums, holdout_passes
from r2pipe.passes.scanner import Scanner
from r2pipe.passes.serial import Serial, serial_pass
from r2pipe.passes.totals import Totals


@dataclass(frozen=True)
class Evidence:
    """What the passes found in the fitted groups. With the scanner, a check can look again at a few."""

    scanner: Scanner
    totals: Totals
    residuals: ResidualSums
    serial: Serial | None
    holdout: HoldoutSums


def gather_evidence(scanner: Scanner, fitted: Fitted, totals: Totals, residuals: ResidualSums) -> Evidence:
    serial = serial_pass(scanner, fitted, totals.n_timed)
    cutoff = serial.sums.cutoff if serial else np.full(fitted.size, np.nan)
    return Evidence(scanner, totals, residuals, serial, holdout_passes(scanner, fitted, cutoff))
