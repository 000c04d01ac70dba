"""Text that a spreadsheet would run as a formula. CSV output puts a quote before it, and the reader takes it off."""

import polars as pl

# Text that has such a quote of its own gets one more, so that it reads back as it was.
_FORMULA = r"'*[-=+@\t\r]"
_NUMBER = r"^[-+]?(\d[\d,.]*|\.\d+)([eE][-+]?\d+)?%?$"
# A quoted formula, whose first group is the text as it was.
QUOTED_FORMULA = f"^'({_FORMULA})"


def quote_formulas(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    risky = column.str.contains(f"^{_FORMULA}")
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column) if risky.any() else column
