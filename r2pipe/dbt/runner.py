"""Runs dbt in this process, and fits each regression on PostgreSQL when its model asks for that."""

import json
import os
from typing import Any
from urllib.parse import quote, urlencode

from dbt.adapters.factory import get_adapter_by_type
from dbt.cli.exceptions import DbtUsageException
from dbt.cli.main import dbtRunner

from r2pipe.dbt.node import Node
from r2pipe.errors import UsageError

# dbt_package/macros/fit.sql looks for the variable, and logs the request.
_RUNNING = "R2PIPE_RUNS_DBT"
_REQUEST = "r2pipe fits "
_CONNECTION_KEYS = (
    "host", "port", "user", "password", "connect_timeout", "keepalives_idle", "sslmode", "sslcert", "sslkey",
    "sslrootcert",
)  # fmt: skip


def run_dbt(arguments: list[str]) -> int:
    """Returns the exit code that dbt itself would give."""
    os.environ[_RUNNING] = "1"
    result = dbtRunner(callbacks=[_on_event]).invoke(arguments)
    if isinstance(result.exception, DbtUsageException):  # dbt has logged every other error.
        raise UsageError(str(result.exception))
    return 0 if result.success else 2 if result.exception else 1


def _on_event(event: Any) -> None:
    """dbt calls this in the model's own thread, and waits. An exception fails that model alone."""
    if event.info.name != "JinjaLogDebug" or not event.data.msg.startswith(_REQUEST):
        return
    profile = get_adapter_by_type("postgres").config.credentials
    parameters = {key: value for key in _CONNECTION_KEYS if (value := getattr(profile, key))}
    url = f"postgresql:///{quote(profile.database, safe='')}?{urlencode(parameters, quote_via=quote)}"
    session = {"ROLE": profile.role, "search_path TO": profile.search_path}
    node = Node(**json.loads(event.data.msg.removeprefix(_REQUEST)))
    node.build(url, [f"SET {setting} {value}" for setting, value in session.items() if value])
