"""How to write here what R, patsy and NumPy write otherwise."""

import re
from collections.abc import Sequence

from r2pipe.columns import match_column

_NAME = r"[^\W\d][\w.]*"
# Each pattern is tried on text that could not be used. In the advice, \1 and so on are its groups.
_HINTS = {
    r"\b(?:C|(?:as\.)?factor)\(\s*([^(),]+)": r'Pass it as a category: categorical="\1".',
    r"^I\((.*)\)$": r"Leave out the I: write (\1).",
    r"\b(?:np|numpy|math)\.log\((.*)\)": r"Write ln(\1).",
    r"\b(?:np|numpy|math)\.log1p\((.*)\)": r"Write ln(1 + \1).",
    r"\b(?:np|numpy|math)\.(\w+\(.*\))": r"Leave out the module: write \1.",
    r"^poly\((.+?), *(?:degree *= *)?\d.*\)$": r'Give each power as a term: x=["\1", "\1^2"].',
    rf"^({_NAME}) *: *({_NAME})$": r"Write an interaction as a product: \1 * \2.",
}


def _split(text: str, separator: str) -> list[str]:
    """The parts between the separators that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text):
        depth += (token in "([") - (token in ")]")
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def formula_hint(text: str) -> str | None:
    found = re.fullmatch(r"([^~']*)~([^~']+)", text)
    if not found:
        return None
    y, x = found[1].strip() or "y", _split(found[2], "+")
    return f"There are no formulas. Give the two sides apart: y={y!r}, x={x}."


def hint(text: str, columns: Sequence[str]) -> str | None:
    """Advice for text that is neither a column nor an expression that can be computed."""
    if advice := formula_hint(text):
        return advice
    if len(listed := _split(text, ",")) > 1 and all(listed):
        return f"Give a list, as in {listed}, or on the command line repeat the option."
    if (named := re.fullmatch(rf"(\w+) *= *({_NAME}\(.*\))", text)) and not match_column(named[1], columns):
        return f"To name a term, write {named[2]} AS {named[1]}."
    for pattern, advice in _HINTS.items():
        if found := re.search(pattern, text):
            return found.expand(advice)
    for name in sorted(columns, key=len, reverse=True):
        bare = re.compile(rf'(?<![\w"]){re.escape(name)}(?![\w"])', re.IGNORECASE)
        if name and not name.isidentifier() and bare.search(text):
            quoted = bare.sub(lambda found: f'"{found[0]}"', text)
            return f"Put the column's name in double quotes: {quoted}."
    return None
