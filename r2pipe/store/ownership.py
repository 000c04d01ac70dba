"""r2pipe replaces only what it made. It knows its own objects by the last sentence of their comment."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from r2pipe.engines.base import Engine, Existing, Name
from r2pipe.errors import StoreError, UsageError

# With `_coefficients_history`, a name must fit PostgreSQL's 63 characters.
MAX_NAME_LENGTH = 42
SHARED = "shared"


def parse_name(text: str) -> Name:
    """A name as SQL users will type it without quotes, as ads, schema.ads or catalog.schema.ads."""
    found = re.fullmatch(r"(?:((?:[a-z_]\w*\.)?[a-z_]\w*)\.)?([a-z_]\w*)", str(text).lower(), re.ASCII)
    if not found or len(found[2]) > MAX_NAME_LENGTH or found[2].startswith("r2pipe_"):
        raise UsageError(
            f'"{text}" cannot be a name. Use up to {MAX_NAME_LENGTH} letters, digits and underscores, '
            "not starting with a digit or r2pipe_, as in ads, schema.ads or catalog.schema.ads."
        )
    return Name(found[2], found[1])


def regression(name: Name) -> str:
    """The owner of a regression's objects."""
    return f"regression {name.base}"


def prediction(name: Name) -> str:
    """The owner of a table of scored rows."""
    return f"prediction {name.base}"


def marked(comment: str, owner: str) -> str:
    return f"{comment} Managed by r2pipe ({owner})."


def claim(objects: Mapping[str, Existing], names: Iterable[Name], owner: str) -> None:
    """Raise unless each name is free or is this owner's already."""
    for name in names:
        if (existing := objects.get(name.base)) and (other := existing.owner) != owner:
            whose = f"belongs to the {other}" if other else "was not created by r2pipe"
            raise StoreError(
                f'The {existing.kind} "{name}" {whose}, so it will not be replaced. '
                "Choose another name, or rename or drop that object. Nothing was written."
            )


def replace_relation(
    engine: Engine, kind: Literal["table", "view"], name: Name, native: str, comment: str, owner: str
) -> None:
    """Create or replace one table or view, inside the caller's transaction."""
    claim(engine.publisher.objects(name.schema), [name], owner)
    engine.publisher.put(kind, name, native, marked(comment, owner))
