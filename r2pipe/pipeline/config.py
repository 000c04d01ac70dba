"""Reads r2pipe.yml, keeping the line of every key so that an error can point at it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from r2pipe.engines import located
from r2pipe.errors import UsageError, first_line
from r2pipe.pipeline.secrets import Secrets
from r2pipe.pipeline.settings import ProjectSettings
from r2pipe.pipeline.templating import Templating
from r2pipe.settings import UnknownKeyError, describe_problem
from r2pipe.spec import Spec

FILE = "r2pipe.yml"
# A regression's settings are stored with its results, where a secret must never be. The log hides one in a
# condition, and numbers and choices hold none.
_STORED_KEYS = Spec.model_fields.keys() - {
    "where",
    "holdout",
    "min_rows",
    "level",
    "se",
    "intercept",
    "diagnostics",
}

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Config:
    folder: Path
    settings: ProjectSettings
    templating: Templating
    lines: Mapping[Place, int]

    def at(self, *place: str | int) -> str:
        return _where(self.lines, place)

    @property
    def database(self) -> str | Path:
        return located(self.settings.database, self.folder)


def _where(lines: Mapping[Place, int], place: Place) -> str:
    while place not in lines:
        place = place[:-1]
    return f"{FILE}, line {lines[place]}"


def find_project(start: Path) -> Path | None:
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / FILE).is_file()), None)


def enclosing_target() -> tuple[str | Path | None, str | None]:
    """The database and schema of the project around the working folder. The rest need not be valid."""
    if (folder := find_project(Path())) is None:
        return None, None
    with (secrets := Secrets()).hidden():
        values = _Reader(folder, {}, secrets).read("database", "target_schema")
    database, schema = values.get("database"), values.get("target_schema")
    return located(database, folder) if isinstance(database, str) else None, schema and str(schema).lower()


class _Loader(yaml.SafeLoader):
    """Only JSON's scalars have types. YAML 1.1 would read NO as false, 01010 as 520, and trip on 2024-13-01."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": "~|null|",
    "merge": "<<",
    "bool": "[Tt]rue|[Ff]alse",
    "int": r"0|-?[1-9]\d*",
    "float": r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


class _WrittenNumber(float):
    """A number that renders as it was written, since 1.10 may be a version and 12E1 a product's code."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _written_number(loader: _Loader, node: yaml.ScalarNode) -> _WrittenNumber:
    number = _WrittenNumber(loader.construct_yaml_float(node))
    number.text = node.value
    return number


_Loader.add_constructor("tag:yaml.org,2002:float", _written_number)


def parse_vars(text: str | None) -> dict[str, Any]:
    try:
        values = yaml.load(text or "{}", _Loader)
    except yaml.YAMLError:
        values = None
    if not isinstance(values, dict):
        raise UsageError("--vars takes a YAML mapping, as in --vars '{start: 2026-01-01}'.")
    return values


def load_config(start: Path, variables: Mapping[str, Any], secrets: Secrets) -> Config:
    if not start.is_dir() or (folder := find_project(start)) is None:
        raise UsageError(f'There is no {FILE} in "{start}". Create a project with: r2pipe init FOLDER')
    reader = _Reader(folder, variables, secrets)
    try:
        settings = ProjectSettings.model_validate(reader.read())
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error")
        place = (*problem["loc"], cause.key) if isinstance(cause, UnknownKeyError) else problem["loc"]
        raise UsageError(f"{_where(reader.lines, place)}: {describe_problem(problem)}") from None
    return Config(folder, settings, reader.templating, reader.lines)


def read_text(folder: Path, file: str) -> str:
    try:
        return (folder / file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {file} as UTF-8 text: {error}") from None


class _Reader:
    """Scalars stay text until pydantic types them, so a column called `on`, `no` or `2024` is a name."""

    def __init__(self, folder: Path, overrides: Mapping[str, Any], secrets: Secrets) -> None:
        self._text, self._overrides = read_text(folder, FILE), overrides
        self.templating = Templating(secrets)
        self.lines: dict[Place, int] = {(): 1}

    def read(self, *only: str) -> dict[str, Any]:
        try:
            self._loader = _Loader(self._text)
            root = self._loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise UsageError(f"{FILE}, line 1: expected keys such as database, sources and regressions.")
            self.templating.variables = self._variables(root) | dict(self._overrides)
            root.value = [
                pair
                for pair in root.value
                if pair[0].value != "vars" and pair[0].value in (only or [pair[0].value])
            ]
            values: dict[str, Any] = self._value(root, ())
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            raise UsageError(
                f"{FILE}, line {mark.line + 1 if mark else 1}: "
                f"{getattr(error, 'problem', None) or first_line(error)}. "
                "Check the indentation and brackets, and put quotes around a value that has a colon or "
                "starts with {{."
            ) from None
        return values

    def _variables(self, root: yaml.MappingNode) -> dict[str, Any]:
        node = next((value for key, value in root.value if key.value == "vars"), None)
        declared = (node and self._loader.construct_object(node, deep=True)) or {}
        if not isinstance(declared, dict):
            raise UsageError(
                f"{FILE}, line {node.start_mark.line + 1 if node else 1}: vars must be a mapping."
            )
        return {
            name: self.templating.render(value, FILE, node.start_mark.line + 1)
            if node and isinstance(value, str)
            else value
            for name, value in declared.items()
            if name not in self._overrides
        }

    def _value(self, node: yaml.Node, place: Place) -> Any:
        line = node.start_mark.line + 1
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            self.lines.update({(*place, i): item.start_mark.line + 1 for i, item in enumerate(node.value)})
            items = [self._value(item, (*place, i)) for i, item in enumerate(node.value)]
            if node.flow_style and any(
                isinstance(item, str) and item.count("(") > item.count(")") for item in items
            ):
                raise UsageError(
                    f"{FILE}, line {line}: a comma splits an expression in this list. Put it in quotes."
                )
            return items
        if node.tag.endswith(":null"):
            return None
        text = self.templating.render(node.value, FILE, line) if "{" in node.value else node.value
        stored = place[:1] == ("regressions",) and place[2:3] and place[2] in _STORED_KEYS
        if stored and text != node.value and self.templating.secrets.redact(text) != text:
            raise UsageError(
                f"{FILE}, line {line}: {place[2]} is stored with the results, so it cannot use env_var. "
                "Use var."
            )
        return text

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        seen = set()
        for key, _ in node.value:
            where = f"{FILE}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{where}: put quotes around a value that starts with {{{{.")
            if key.value in seen:
                raise UsageError(f'{where}: "{key.value}" appears twice. Remove or rename one.')
            seen.add(key.value)
        self._loader.flatten_mapping(node)
        self.lines.update({(*place, key.value): key.start_mark.line + 1 for key, _ in node.value})
        values = {key.value: self._value(value, (*place, key.value)) for key, value in node.value}
        # A section with nothing under it yet is as good as none.
        return {key: value for key, value in values.items() if value is not None or place}
