"""Which nodes a build runs, and which of them must change together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from r2pipe.engines.base import Existing
from r2pipe.pipeline.graph import Graph, Node


@dataclass(frozen=True)
class Chain:
    """Nodes that are published together or not at all: regressions with all that is built from them.

    A node that no regression leads to is a chain of its own. `regressions` includes those that are not run.
    """

    nodes: Sequence[Node]
    regressions: Sequence[str] = ()


@dataclass(frozen=True)
class Plan:
    """`objects` are those of the project's schema as the build begins. `restored` regressions read no rows."""

    graph: Graph
    objects: Mapping[str, Existing]
    restored: Collection[str] = ()

    def chains(self, selected: Sequence[Node]) -> list[Chain]:
        """The selected nodes and those that they bring with them, in the order to run them."""
        nodes, groups = self._completed(selected), self._groups()
        chains = [Chain([node]) for node in nodes if not any(node.name in group for group in groups)]
        for group in groups:
            if members := [node for node in nodes if node.name in group]:
                regressions = sorted(group & self.graph.config.settings.regressions.keys())
                chains.append(Chain(members, regressions))
        return chains

    def is_built(self, node: Node) -> bool:
        name = f"{node.name}_summary" if node.kind == "regression" else node.name
        return (existing := self.objects.get(name.lower())) is not None and existing.owner is not None

    def shows_its_input(self, node: Node) -> bool:
        """Whether a reader of the node gets today's rows, even if the node is not built again."""
        if node.kind == "model":
            return self.is_built(node) and self.objects[node.name.lower()].kind == "view"
        return node.is_read_in_place

    def inputs(self, node: Node) -> set[str]:
        """The nodes that this one reads, directly or through views."""
        names = set() if node.name in self.restored else set(node.needs)
        for each in reversed(self.graph.nodes.values()):
            if each.name in names and self.shows_its_input(each):
                names |= each.needs
        return names

    def _completed(self, selected: Sequence[Node]) -> list[Node]:
        """Adds what would be left with an old run, and the tests of rows that would be read untested."""
        graph, chained = self.graph, set().union(*self._groups())
        names = {node.name for node in selected}
        for node in selected:
            if node.name in chained:
                names |= {each.name for each in graph.select(f"{node.name}+") if self.is_built(each)}
        for name in list(names):
            inputs = (graph.nodes[each] for each in self.inputs(graph.nodes[name]))
            names |= {each.name for each in inputs if self.shows_its_input(each) and each.settings.can_fail}
        return [node for node in graph.nodes.values() if node.name in names]

    def _groups(self) -> list[set[str]]:
        """Each regression with its descendants. Two that share a descendant are one group."""
        groups: list[set[str]] = []
        for name in self.graph.config.settings.regressions:
            group = {node.name for node in self.graph.select(f"{name}+")}
            touching = [other for other in groups if other & group]
            groups = [*(other for other in groups if other not in touching), group.union(*touching)]
        return groups
