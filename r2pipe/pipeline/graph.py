"""The project as one graph. Every mistake that needs no data to see is raised here, before anything runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from r2pipe.engines import dialect_of
from r2pipe.engines.base import Name
from r2pipe.engines.dialects import table_name, without_terminator
from r2pipe.errors import UsageError, suggest
from r2pipe.pipeline import user_code
from r2pipe.pipeline.config import Config, read_text
from r2pipe.pipeline.settings import ModelSettings
from r2pipe.settings import as_list, validated
from r2pipe.sources.contracts import as_schema
from r2pipe.store.ownership import parse_name
from r2pipe.store.publish import PUBLIC_SUFFIXES

Kind = Literal["source", "model", "regression", "prediction"]


@dataclass
class Node:
    kind: Kind
    name: str
    place: str
    settings: Any
    file: str | None = None
    code: str = ""
    contract: Any = None
    needs: set[str] = field(default_factory=set)

    @property
    def is_python(self) -> bool:
        return self.file is not None and self.file.endswith(".py")

    @property
    def quarantines(self) -> bool:
        return getattr(self.settings, "on_invalid", None) == "quarantine"


class Graph:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.dialect = dialect_of(config.database)
        self.nodes: dict[str, Node] = {}
        # Each name that ref() takes, with the node that makes it.
        self._makers: dict[str, Node] = {}
        settings = config.settings
        for name, source in settings.sources.items():
            self._add(Node("source", name, config.at("sources", name), source))
        self._add_models()
        for name, regression in settings.regressions.items():
            self._add(Node("regression", name, config.at("regressions", name), regression))
        for name, prediction in settings.predictions.items():
            self._add(Node("prediction", name, config.at("predictions", name), prediction))
        for node in self.nodes.values():
            self._link(node)
        try:
            order = TopologicalSorter(
                {name: sorted(node.needs) for name, node in self.nodes.items()}
            ).static_order()
            self.nodes = {name: self.nodes[name] for name in order}
        except CycleError as error:
            cycle = error.args[1]
            raise UsageError(
                f"{self.nodes[cycle[0]].place}: a cycle, {' → '.join(cycle)}. Remove one of these references."
            ) from None

    def target(self, name: str) -> Name:
        return Name(name.lower(), self.config.settings.target_schema)

    def relation(self, name: str) -> str:
        """What ref(name) or source(name) reads, as the database's own SQL."""
        node = self._makers[name]
        if node.kind == "source" and node.settings.table and name == node.name:
            if not node.quarantines:
                return table_name(node.settings.table, self.dialect).sql(self.dialect, identify=True)
            name = f"{name}_valid"
        return table_name(str(self.target(name)), self.dialect).sql(self.dialect, identify=True)

    def may_read(self, node: Node, name: str) -> bool:
        return name in self._makers and self._makers[name].name in node.needs

    def model_sql(self, node: Node, relations: Mapping[str, str] = {}) -> str:
        """A SQL model's query, with these relations standing in for their names."""

        def reference(method: str, name: str) -> str:
            node.needs.add(self._maker(method, name).name)
            return relations.get(name) or self.relation(name)

        def configure(**values: Any) -> str:
            node.settings = validated(
                ModelSettings, **node.settings.model_dump(by_alias=True, exclude_unset=True) | values
            )
            return ""

        text = self.config.templating.render(
            node.code,
            node.file or "",
            ref=lambda name: reference("ref", name),
            source=lambda name: reference("source", name),
            config=configure,
        )
        if not (sql := without_terminator(text, self.dialect)):
            raise UsageError(f"{node.file}: the model is empty. It must be one SELECT.")
        return sql

    def select(self, selectors: str | Iterable[str] | None) -> list[Node]:
        """The nodes in the order to run them. As in dbt, +name adds its parents and name+ its children."""
        chosen: set[str] = set()
        words = [word for selector in as_list(selectors) for word in selector.split()]
        for word in words:
            if (name := word.strip("+")) not in self.nodes:
                raise UsageError(f'--select: no node "{name}". {suggest(name, self.nodes)}')
            above, below = {name}, {name}
            for node in reversed(self.nodes.values()) if word.startswith("+") else ():
                above |= node.needs if node.name in above else set()
            for node in self.nodes.values() if word.endswith("+") else ():
                below |= {node.name} if node.needs & below else set()
            chosen |= above | below
        return [node for node in self.nodes.values() if node.name in chosen or not words]

    def _add_models(self) -> None:
        folder, configured = self.config.folder, self.config.settings.models
        files = sorted(
            path.relative_to(folder)
            for path in (folder / "models").rglob("*")
            if _is_model(path.relative_to(folder))
        )
        for name in configured.keys() - {path.stem for path in files}:
            fix = suggest(name, (path.stem for path in files))
            raise UsageError(f'{self.config.at("models", name)}: no model "{name}" in models/. {fix}')
        for path in files:
            file, settings = path.as_posix(), configured.get(path.stem, ModelSettings())
            self._add(Node("model", path.stem, file, settings, file, read_text(folder, file)))

    def _add(self, node: Node) -> None:
        try:
            parse_name(str(self.target(node.name)))
        except UsageError as error:
            raise UsageError(f"{node.place}: {error}") from None
        suffixes = [
            *(PUBLIC_SUFFIXES if node.kind == "regression" else ()),
            *["rejects", "valid"] * node.quarantines,
        ]
        taken = {name.lower(): maker for name, maker in self._makers.items()}
        for name in [node.name, *(f"{node.name}_{suffix}" for suffix in suffixes)]:
            if other := taken.get(name.lower()):
                raise UsageError(
                    f'{node.place}: "{name}" is also made by the {other.kind} at {other.place}. Rename one.'
                )
            self._makers[name] = node
        self.nodes[node.name] = node

    def _maker(self, method: str, name: str) -> Node:
        names = [each for each, node in self._makers.items() if method != "source" or node.kind == "source"]
        if name not in names:
            raise UsageError(
                f'{method} names "{name}", which is not in the project. {suggest(str(name), names)}'
            )
        if (maker := self._makers[name]).kind == "regression" and name == maker.name:
            raise UsageError(
                f'"{name}" is a regression. Name one of its tables, such as "{name}_coefficients".'
            )
        return maker

    def _link(self, node: Node) -> None:
        def at(key: str) -> str:
            return node.place if node.kind == "model" else self.config.at(f"{node.kind}s", node.name, key)

        wanted = []
        if node.is_python:
            found = user_code.references(node.code, node.place)
            wanted = [(method, name, f"{node.place}, line {line}") for method, name, line in found]
        elif node.kind == "model":
            self.model_sql(node)
        elif node.kind != "source":
            wanted = [("from", node.settings.source, at("from"))]
        if node.kind == "prediction":
            if (name := node.settings.regression) not in (regressions := self.config.settings.regressions):
                raise UsageError(f'{at("regression")}: no regression "{name}". {suggest(name, regressions)}')
            node.needs.add(name)
        place = ""
        try:
            for method, name, place in wanted:  # noqa: B007
                node.needs.add(self._maker(method, name).name)
            if reference := getattr(node.settings, "contract", None):
                place = at("schema")
                node.contract = as_schema(user_code.load_schema(reference, self.config.folder))
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None


def _is_model(path: Path) -> bool:
    return path.suffix in (".sql", ".py") and not any(part.startswith(("_", ".")) for part in path.parts)
