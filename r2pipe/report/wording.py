"""Sentences and numbers as a person would write them, for any number of groups at once.

A `Text` is a list of parts: fixed strings, and expressions that give a string for each group. A group has
no such text if any part is NULL. The page stores the fixed strings once, and joins the parts itself.
"""

import math
from functools import partial

import numpy as np
import polars as pl

Text = list[str | pl.Expr]
Sections = dict[str, list[str]]

# Beyond this many significant digits, an estimate shows only round-off.
MOST_DIGITS = 12


def say(template: str, *values: str | pl.Expr | Text) -> Text:
    """The template with each {} filled. Users' text goes in `values`, where braces mean nothing."""
    first, *rest = template.split("{}")
    parts: Text = [first]
    for value, fixed in zip(values, rest, strict=True):
        parts += [*value, fixed] if isinstance(value, list) else [value, fixed]
    return [part for part in parts if not isinstance(part, str) or part] or [""]


def joined(text: str | Text) -> pl.Expr:
    return pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in say("{}", text))


def only_if(condition: pl.Expr, text: str | Text) -> Text:
    return say("{}{}", pl.when(condition).then(pl.lit("")), text)


def either(condition: pl.Expr, first: str | Text, second: str | Text = "") -> pl.Expr:
    return pl.when(condition).then(joined(first)).otherwise(joined(second))


def spoken(text: Text) -> str:
    """A text that is about no group in particular."""
    return str(pl.select(joined(text)).item())


def decimals_for(value: pl.Expr, digits: int) -> pl.Expr:
    """The decimal places that show this many significant digits. 0 has none to show."""
    return pl.when(value != 0).then(digits - 1 - value.abs().log10().floor())


def written(value: pl.Expr, decimals: pl.Expr | int, *, zeros: bool = False, commas: bool = True) -> pl.Expr:
    """Rounded to these decimal places, but a whole number in full. `zeros` keeps the trailing ones."""
    places = pl.lit(decimals) if isinstance(decimals, int) else decimals
    write = partial(_write_all, zeros=zeros, commas=commas)
    return pl.map_batches([value.cast(pl.Float64), places.fill_null(0)], write, return_dtype=pl.String)


def _write_all(columns: list[pl.Series], *, zeros: bool, commas: bool) -> pl.Series:
    values, places = np.broadcast_arrays(*(column.to_numpy().astype(float) for column in columns))
    with np.errstate(all="ignore"):
        places = np.nan_to_num(places).clip(0, 300)
        rounded = np.rint(values * 10**places) / 10**places
    # Rounding leaves few distinct numbers, and each is written once.
    distinct, which = np.unique(
        np.where(np.isfinite(rounded), rounded + 1j * places, np.inf), return_inverse=True
    )
    texts = [_write(each.real, int(each.imag), zeros, commas) for each in distinct.tolist()]
    return pl.Series(texts, dtype=pl.String).gather(which)


def _write(value: float, places: int, zeros: bool, commas: bool) -> str | None:
    if math.isinf(value):
        return None
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{3 if abs(value) > 1 and commas else 15}g}"
    text = f"{value + 0.0:{',' * (commas and abs(value) >= 10_000)}.{places}f}"
    return text.rstrip("0").rstrip(".") if places and not zeros else text


def number(value: pl.Expr | float, digits: int = 3) -> pl.Expr:
    value = value if isinstance(value, pl.Expr) else pl.lit(value)
    return written(value, decimals_for(value, digits))


def precise(value: pl.Expr, width: pl.Expr, digits: int, *, zeros: bool = False) -> pl.Expr:
    """To at least `digits` digits, and to as many as tell apart the ends of an interval of this width."""
    wanted = pl.max_horizontal(decimals_for(value, digits), decimals_for(width, 2))
    return written(value, pl.min_horizontal(wanted, decimals_for(value, MOST_DIGITS)), zeros=zeros)


def has_width(low: pl.Expr, high: pl.Expr) -> pl.Expr:
    """Whether an interval's ends differ by more than round-off."""
    return high - low > 10.0 ** (2 - MOST_DIGITS) * pl.max_horizontal(low.abs(), high.abs())


def p_value(p: pl.Expr) -> pl.Expr:
    return either(p < 0.001, "< 0.001", [written(p, 3, zeros=True)])


def percent(share: pl.Expr) -> Text:
    # 99.997% must not read as all of it, nor 0.003% as none.
    tiny = share.is_between(0, 1e-4, closed="none")
    short = pl.when(share < 1).then(100 - 100 * share)
    places = pl.max_horizontal(decimals_for(100 * share, 2).clip(0, 2), decimals_for(short, 1).clip(0, 6))
    return say(
        "{}{}%", either(tiny, "under "), written(pl.when(tiny).then(0.01).otherwise(100 * share), places)
    )


def thousands(n: pl.Expr) -> pl.Expr:
    return n.cast(pl.String).str.reverse().str.replace_all(r"(\d{3})\B", "$1,").str.reverse()


def counted(n: pl.Expr, noun: str) -> Text:
    return say("{} {}{}", thousands(n), noun, either(n == 1, "", "s"))


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)
