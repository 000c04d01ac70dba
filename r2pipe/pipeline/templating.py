"""Jinja in r2pipe.yml and in SQL models."""

import traceback
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError

from r2pipe.errors import UsageError, first_line, suggest
from r2pipe.pipeline.secrets import Secrets

_REQUIRED = object()


class Templating:
    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.variables: Mapping[str, Any] = {}
        self._environment = Environment(undefined=StrictUndefined)

    def var(self, name: str, default: Any = _REQUIRED) -> Any:
        if name not in self.variables and default is _REQUIRED:
            raise UsageError(
                f'No variable "{name}". {suggest(name, self.variables)} Set it under vars or with --vars.'
            )
        return self.variables.get(name, default)

    def render(self, text: str, file: str, first_line_number: int = 1, **functions: Any) -> str:
        try:
            template = self._environment.from_string(text)
            return template.render(var=self.var, env_var=self.secrets.env_var, **functions)
        except TemplateSyntaxError as error:
            raise UsageError(
                f"{file}, line {first_line_number + error.lineno - 1}: {error.message}"
            ) from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next(
                (frame.lineno or 1 for frame in reversed(frames) if frame.filename == "<template>"), 1
            )
            raise UsageError(f"{file}, line {first_line_number + line - 1}: {first_line(error)}") from None
