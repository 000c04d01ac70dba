"""A look at the first rows, which decides how the first pass is run."""

from dataclasses import dataclass

import numpy as np

from r2pipe.fitting import limits
from r2pipe.fitting.arrays import Floats
from r2pipe.fitting.scan import Scanner

SAMPLE_ROWS = 8192


@dataclass(frozen=True)
class Survey:
    shift: Floats  # (k): what to sum around
    n_rows: int
    # Most rows are of another group than those just before them: there are thousands, in no order.
    scattered: bool
    finite: bool  # None of them has NaN or infinity.


def survey(scanner: Scanner) -> Survey:
    """Refuses a job with more groups than memory holds."""
    design = scanner.design
    *medians, n_groups, n_sampled, n_finite = scanner.run("sample", rows=SAMPLE_ROWS).row(0)
    n_rows = scanner.count()
    # If groups go on appearing as they did in the first rows, would they fit? Only if not are they counted.
    if design.keys and not limits.fits(design, n_groups * n_rows // max(n_sampled, 1)):
        limits.check_groups(design, scanner.run("count_groups").item())
    shift = np.nan_to_num(np.array(medians, dtype=np.float64), posinf=0, neginf=0)
    return Survey(
        shift=shift if design.spec.intercept else np.zeros_like(shift),
        n_rows=n_rows,
        scattered=2 * n_groups > SAMPLE_ROWS,
        finite=n_finite == n_sampled,
    )
