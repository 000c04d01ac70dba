"""Where rows come from, as the caller gave it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from r2pipe.reading import Reading

_QUERY = re.compile(r"\s*(\(|--|/\*|(select|with|from|values|table|pivot|unpivot)[\s(*])", re.IGNORECASE)
_FILE_KINDS = {
    "csv": "delimited", "tsv": "delimited", "txt": "delimited", "parquet": "parquet", "pq": "parquet",
    "jsonl": "json", "ndjson": "json", "json": "json", "xlsx": "workbook", "xlsm": "workbook",
    "xls": "workbook",
}  # fmt: skip


def is_query(text: str) -> bool:
    return _QUERY.match(text) is not None


def file_kind(path: str) -> str | None:
    return _FILE_KINDS.get(Path(path.lower().removesuffix(".gz")).suffix[1:])


def names_a_file(text: str) -> bool:
    """Whether the text is standard input or ends like a file's name, so that it is no table or query."""
    return not is_query(text) and (text == "-" or file_kind(text) is not None)


@dataclass(frozen=True)
class Origin:
    """A source, with the connection that has it if it is a table or a query."""

    source: Any
    connection: Any = field(default=None, repr=False)  # A URL may hold a password.
    reading: Reading = field(default_factory=Reading)

    @property
    def is_file(self) -> bool:
        """Without a connection any text is a path. With one, only text that ends like a file's name is."""
        if isinstance(self.source, str) and self.connection is not None:
            return names_a_file(self.source)
        return isinstance(self.source, str | os.PathLike)

    def described(self) -> dict[str, Any] | None:
        """What can be stored: nothing for rows in memory, and never the connection."""
        if not isinstance(self.source, str | os.PathLike) or self.source == "-":
            return None
        text = str(Path(self.source).expanduser().absolute()) if self.is_file else self.source
        return {"text": text, "file": self.is_file, "reading": self.reading.model_dump(exclude_defaults=True)}
