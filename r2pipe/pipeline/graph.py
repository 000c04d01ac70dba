"""The project as one graph. Every mistake that needs no data to see is raised here, before anything runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from r2pipe.engines import dialect_of
from r2pipe.engines.base import Name
from r2pipe.errors import UsageError, suggest
from r2pipe.pipeline import user_code
from r2pipe.pipeline.config import Config, read_text
from r2pipe.pipeline.settings import ModelSettings
from r2pipe.settings import as_list, validated
from r2pipe.sources.contracts import as_schema
from r2pipe.store.ownership import parse_name
from r2pipe.store.publish import PUBLIC_SUFFIXES, REQUIRED_SUFFIXES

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
    def is_read_in_place(self) -> bool:
        """Whether it is a source table whose contract neither removes a row nor fills a value."""
        fills = self.contract and (
            self.contract.add_missing_columns
            or any(column.default is not None for column in self.contract.columns.values())
        )
        return self.kind == "source" and not (self.settings.path or self.quarantines or fills)

    @property
    def is_table(self) -> bool:
        """Whether a build stores its rows. A view would show tomorrow's rows before any test had seen them."""
        if self.kind == "model":
            return self.is_python or self.settings.materialized == "table" or self.settings.can_fail
        return not self.is_read_in_place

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
        for name, residuals in settings.residuals.items():
            self._add(Node("prediction", name, config.at("residuals", name), residuals))
        for name in settings.regressions:
            self._add_optional_tables(self.nodes[name])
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
        node, text = self._makers[name], str(self.target(name))
        if node.kind == "source" and node.settings.table and name == node.name:
            text = node.settings.table if node.is_read_in_place else str(self.target(f"{name}_valid"))
        return self.dialect.table_name(text).sql(self.dialect.name, identify=True)

    def regression_named(self, name: str) -> Node | None:
        """As SQL names it: in any letter case, with or without the project's schema."""
        for node in self.nodes.values():
            if node.kind == "regression" and name.lower() in (node.name.lower(), str(self.target(node.name))):
                return node
        return None

    def made_by(self, node: Node) -> list[str]:
        """The names that ref() takes for a node's tables and macros."""
        return [name for name, maker in self._makers.items() if maker is node]

    def may_read(self, node: Node, name: str) -> bool:
        return name in self._makers and self._makers[name].name in node.needs

    def model_sql(self, node: Node, relation: Callable[[str], str] | None = None) -> str:
        """A SQL model's query. `relation` gives what each reference reads, if not the published objects."""

        def reference(method: str, *names: str) -> str:
            node.needs.add(self._maker(method, names).name)
            return (relation or self.relation)(names[0])

        def configure(**values: Any) -> str:
            node.settings = validated(
                ModelSettings, **node.settings.model_dump(by_alias=True, exclude_unset=True) | values
            )
            return ""

        text = self.config.templating.render(
            node.code,
            node.file or "",
            ref=partial(reference, "ref"),
            source=partial(reference, "source"),
            config=configure,
        )
        if not (sql := self.dialect.without_terminator(text)):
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
            *(REQUIRED_SUFFIXES if node.kind == "regression" else ()),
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

    def _add_optional_tables(self, regression: Node) -> None:
        """They give way to a node of the same name."""
        taken = {name.lower() for name in self._makers}
        for name in (f"{regression.name}_{suffix}" for suffix in PUBLIC_SUFFIXES):
            if name.lower() not in taken:
                self._makers[name] = regression

    def _maker(self, method: str, arguments: Sequence[str]) -> Node:
        if len(arguments) != 1:
            raise UsageError(
                f'Unlike dbt\'s, {method} takes one name, as in {method}("sales"). A table of another schema is '
                "declared under sources in r2pipe.yml, as sales: {table: raw.sales}."
            )
        name = arguments[0]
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
        section = "residuals" if node.name in self.config.settings.residuals else f"{node.kind}s"

        def at(key: str) -> str:
            return node.place if node.kind == "model" else self.config.at(section, node.name, key)

        wanted = []
        if node.is_python:
            found = user_code.references(node.code, node.place)
            wanted = [(method, names, f"{node.place}, line {line}") for method, names, line in found]
        elif node.kind == "model":
            self.model_sql(node)
        elif node.kind != "source":
            wanted = [("from", [node.settings.source], at("from"))]
        if node.kind == "prediction":
            if (name := node.settings.regression) not in (regressions := self.config.settings.regressions):
                raise UsageError(f'{at("regression")}: no regression "{name}". {suggest(name, regressions)}')
            node.needs.add(name)
        place = ""
        try:
            for method, names, place in wanted:  # noqa: B007
                node.needs.add(self._maker(method, names).name)
            if reference := getattr(node.settings, "contract", None):
                place = at("schema")
                node.contract = as_schema(user_code.load_schema(reference, self.config.folder))
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None


def _is_model(path: Path) -> bool:
    return path.suffix in (".sql", ".py") and not any(part.startswith(("_", ".")) for part in path.parts)
