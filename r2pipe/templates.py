"""Renders the queries in sql/. They are in DuckDB's dialect; other engines translate them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import r2pipe.sql
from r2pipe.keys import key_aliases
from r2pipe.units import SECONDS_PER_DAY


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def double(value: float) -> str:
    """A literal that is DOUBLE on every engine, where a bare 0.1 would be DECIMAL."""
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def prefixed(suffixes: Iterable[object], prefix: str) -> list[str]:
    """Numbered columns: `range(2) | prefixed("z")` is z0 and z1."""
    return [f"{prefix}{suffix}" for suffix in suffixes]


def each(items: int | Iterable[object], pattern: str, separator: str = ", ") -> str:
    """The pattern once for each item, or each number below it: `each(2, "sum(z#)")` is sum(z0), sum(z1)."""
    chosen = range(items) if isinstance(items, int) else items
    return separator.join(pattern.replace("#", str(item)) for item in chosen)


_environment = Environment(
    loader=FileSystemLoader(Path(r2pipe.sql.__file__).parent),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(name=quote_name, text=quote_text, double=double, prefixed=prefixed)
_environment.filters["aliases"] = lambda keys: key_aliases(len(keys))
_environment.globals.update(each=each, SECONDS_PER_DAY=SECONDS_PER_DAY)


def render(template: str, /, **context: Any) -> str:
    return _environment.get_template(f"{template}.sql").render(context).strip()
