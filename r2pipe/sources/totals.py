"""Finds the rows that sum the rows above them. Arithmetic decides, and a label only lowers the bar.

A row is a total if a row of data would hardly match the sums so well by chance.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The most chance that is allowed for a row with nothing else to mark it.
CHANCE = 1e-3
# The same for a marked row that sums any run above it, of which there are many to try.
CHANCE_OF_ANY_RUN = 1e-8
LONGEST_RUN = 1000
# A total may hold an average or a ratio, but each number that is no sum counts against it.
NO_SUM = 10.0
# Rounded addends miss their total by less than this share of it.
ROUNDING = 0.01
BLOCK_ROWS = 512
_PLACES = 10.0 ** np.arange(-15, 16)[:, None]


class Totals:
    """`numbers` is (rows, columns), with NaN for any other cell.

    A row is `labelled` if it says total or the like, and `gapped` if it lacks a cell that the row above has.
    """

    def __init__(self, numbers: Floats, labelled: NDArray[np.bool_], gapped: NDArray[np.bool_]) -> None:
        self._is_number = np.abs(numbers) < 1e100
        self._cells = np.where(self._is_number, numbers, 0.0)
        self._labelled, self._gapped = labelled, gapped
        # (rows + 1, 2, columns): the sums, and the sums of squares, of all rows above each row.
        self._above = np.zeros((len(numbers) + 1, 2, numbers.shape[1]))
        np.cumsum(self._cells, axis=0, out=self._above[1:, 0])
        np.cumsum(self._cells**2, axis=0, out=self._above[1:, 1])
        self._found: list[int] = []
        self._left_out = np.zeros_like(self._above[0])
        # For each level of totals, the lowest first: the row that it starts at, and the data's sums there.
        self._levels = [(0, self._left_out)]

    def rows(self) -> list[int]:
        row = 0
        while row < len(self._cells):
            row = self._scan(row, min(row + BLOCK_ROWS, len(self._cells)))
        # With no other total below it, an unlabelled sum of two rows is too little, as is a repeat of one.
        alone = self._found == [1] or (self._found == [2] and not self._labelled[2])
        return [] if alone else self._found

    def _scan(self, first: int, stop: int) -> int:
        """Look for one total among these rows. Returns the row to go on from."""
        start = self._levels[0][0]
        sums = self._above[first:stop, 0] - self._above[start, 0]
        likely = _is_near(self._cells[first:stop], sums).any(axis=1) | self._is_marked(slice(first, stop))
        likely[0] |= first == start  # A higher total comes right below a lower one.
        for row in (first + np.flatnonzero(likely)).tolist():
            if (level := self._level_of(row)) is not None:
                self._found.append(row)
                self._left_out = self._left_out + self._above[row + 1] - self._above[row]
                closed = (row + 1, self._above[row + 1] - self._left_out)
                higher = self._levels[level + 1 :] or [(0, np.zeros_like(self._left_out))]
                self._levels = [closed] * (level + 1) + higher
                return row + 1
        return stop

    def _is_marked(self, rows: slice | int) -> NDArray[np.bool_]:
        return self._labelled[rows] | self._gapped[rows]

    def _level_of(self, row: int) -> int | None:
        marked, data = self._is_marked(row), self._above[row] - self._left_out
        for level, (start, before) in enumerate(self._levels):
            count = row - start
            # In 1, 2, 3 the third row is the sum of the others, so a short run needs a mark.
            if count >= (1 if marked else 2 if self._found else 3):
                expected = self._labelled[row] or (marked and (self._found or count < 3))
                if self._chance(row, data - before, count) <= (1 if expected else CHANCE):
                    return level
        if marked and (runs := self._above[row] - self._above[self._run_starts(row)]).size:
            best = int(_is_near(self._cells[row], runs[:, 0]).sum(axis=1).argmax())
            if self._chance(row, runs[best], len(runs) + 1 - best) <= CHANCE_OF_ANY_RUN:
                return 0
        return None

    def _run_starts(self, row: int) -> slice:
        """Where a run of two or more rows may start, as when the group before it has no total."""
        return slice(max(self._levels[0][0], row - LONGEST_RUN), max(row - 1, 0))

    def _chance(self, row: int, moments: Floats, count: int) -> float:
        """Roughly, the chance that a row of data matches the sums of `count` rows this well."""
        cells, previous, (sums, squares) = self._cells[row], self._cells[row - 1], moments
        if not (near := _is_near(cells, sums)).any():
            return np.inf
        size, miss, place = np.abs(cells), np.abs(cells - sums), _last_place(cells)
        agrees = near & (miss <= np.sqrt(count) * np.minimum(place, 1) + 1e-9 * size)
        # In a series that doubles, every row is about the sum of those above.
        agrees &= (cells != 2 * previous) | (count < 3) | self._labelled[row]
        if not agrees.any():
            return np.inf
        # A match says more the more digits it has, and the more the sum stands out from its addends.
        chances = np.maximum(miss, place)[agrees] * squares[agrees] / size[agrees] ** 3
        if count == 1 or (count == 2 and not self._found):
            chances[:] = 1
        # A group's id is repeated, not summed, and so is a column of zeros.
        repeated = (cells == previous) & np.isclose(cells * sums, squares)
        others = self._is_number[row] & ~agrees & ~repeated & ((cells != 0) | (np.abs(sums) > 1e-9))
        with np.errstate(over="ignore"):
            return float(np.exp(np.log(chances.clip(1e-16, 1)).sum() + others.sum() * np.log(NO_SUM)))


def _is_near(cells: Floats, sums: Floats) -> NDArray[np.bool_]:
    return np.abs(cells - sums) < ROUNDING * np.abs(cells)


def _last_place(cells: Floats) -> Floats:
    """The value of each number's last digit that is not 0: 0.01 for 2.37, and 100 for 1500."""
    digits = cells / _PLACES
    whole = np.abs(digits - digits.round()) <= 1e-14 * np.abs(digits)
    return np.where(whole, _PLACES, _PLACES[0]).max(axis=0)  # type: ignore[no-any-return]
