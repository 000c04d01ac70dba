"""What a column that is not in the model would add to it, from the column's sums with the coordinates.

`sums` is (2 + terms, groups): the weighted sum of the column, of its product with each unit-length coordinate,
and of its product with the residual.
"""

import numpy as np

from r2pipe.estimate.arrays import Floats
from r2pipe.estimate.fitted import Fitted

# With less than this share of a column left after the terms, it says nothing that they do not.
MIN_NEW = 1e-7


def projection(fitted: Fitted, sums: Floats) -> Floats:
    """(1 + terms, groups): the column's coordinates along the constant and the terms."""
    return np.vstack([sums[0] * np.sqrt(fitted.base_leverage), sums[1:-1]])


def remainder(square: Floats, explained: Floats) -> Floats:
    """What is left of a column's sum of squares; NaN if that is only round-off."""
    return np.where(square - explained > MIN_NEW * square, square - explained, np.nan)


def shares_of_two(first: Floats, second: Floats, gram: tuple[Floats, Floats, Floats]) -> Floats:
    """(2, groups): the sum of squares that one column explains, and that it and a second do together.

    `first` and `second` are their products with the target, and `gram` is their three products with each other.
    """
    first_square, cross, second_square = gram
    alone = first**2 / first_square
    further = (second - cross / first_square * first) ** 2 / remainder(second_square, cross**2 / first_square)
    return np.stack([alone, alone + np.nan_to_num(further)])
