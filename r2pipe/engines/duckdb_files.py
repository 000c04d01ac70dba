"""Creating and opening DuckDB's files."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from r2pipe import progress, scratch
from r2pipe.errors import StoreError, first_line

# The oldest DuckDB that can open the files we create.
STORAGE_VERSION = "v1.4.0"
LOCK_POLL_SECONDS = 0.1


def create(path: Path) -> None:
    """Make the file elsewhere and link it in: no crash leaves half a file, and no rival's is replaced."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.folder(path.parent) as folder:
            draft = folder / "new.duckdb"
            duckdb.connect(draft, config={"storage_compatibility_version": STORAGE_VERSION}).close()
            with suppress(FileExistsError):
                path.hardlink_to(draft)
    except (OSError, duckdb.Error) as error:
        raise StoreError(f'Cannot create "{path}": {first_line(error)}') from error


def connect(path: Path, lock_timeout: float, *, write: bool) -> duckdb.DuckDBPyConnection:
    """Open the file, and wait for whoever has it."""
    deadline = time.monotonic() + lock_timeout
    while True:
        try:
            # DuckDB would read a relative path such as md:x as an address.
            return duckdb.connect(path.absolute(), read_only=not write)
        except duckdb.Error as error:
            in_this_process = "different configuration" in str(error)
            if in_this_process and not write:
                write = True  # It is open for writing already.
            elif not in_this_process and not re.search("Could not set lock|already open in", str(error)):
                raise StoreError(f'Cannot open "{path}": {first_line(error)}') from error
            elif time.monotonic() < deadline:
                progress.announce(f"Waiting for {path.name}")
                time.sleep(LOCK_POLL_SECONDS)
            else:
                found = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error))
                holder = "this process, with other settings," if in_this_process else "another process"
                raise StoreError(
                    f'"{path}" is still locked by {found[1] if found else holder} after '
                    f"{lock_timeout:g} s. Close that connection, or raise lock_timeout."
                ) from error


def remove_spilled(path: Path, *, own: bool) -> None:
    """Remove the rows that DuckDB spilled beside a file: this process's own, or else all others'."""
    for file in Path(f"{path}.tmp").glob("duckdb_temp_[0-9]*"):
        if file.name.startswith(f"duckdb_temp_{os.getpid()}_") == own:
            with suppress(OSError):
                file.unlink()
