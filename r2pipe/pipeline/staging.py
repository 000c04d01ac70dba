"""Keeps a chain's new results from readers until all of its nodes have passed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache

from r2pipe.engines.base import Engine
from r2pipe.pipeline.chains import Chain
from r2pipe.pipeline.graph import Graph
from r2pipe.results import Results


class Staging:
    """Where one chain's nodes write, and read what the earlier ones wrote.

    With transactions, nodes write as they go. Without, the writes wait for `publish`, and later nodes read
    temporary relations that have the same rows.
    """

    def __init__(self, graph: Graph, engine: Engine, chain: Chain) -> None:
        self._graph, self._engine, self._chain = graph, engine, chain
        self._waiting: list[Callable[[], None]] = []
        self._previews: dict[str, Callable[[], str]] = {}
        self._transaction = ExitStack()
        self.in_transaction = self.committed = False
        # The runs that the chain is about to publish, by regression.
        self.results: dict[str, Results] = {}

    @contextmanager
    def block(self) -> Iterator[None]:
        """What is written inside is published as the block ends, unless it ends in an exception."""
        with self._transaction:
            yield
        self.committed = True

    def begin(self) -> None:
        """From here on, no other build changes the chain."""
        if self._engine.dialect.has_transactions:
            self._open()

    def _open(self) -> None:
        if not self.in_transaction:
            names = self._chain.regressions or [node.name for node in self._chain.nodes]
            self._transaction.enter_context(
                self._engine.publisher.transaction(*map(self._graph.target, names))
            )
            self.in_transaction = True

    def write(self, action: Callable[[], None], previews: Mapping[str, Callable[[], str]]) -> None:
        """`previews` gives, for each name that the action publishes, a native query with the same rows."""
        self.begin()
        if self.in_transaction:
            action()
            return
        self._waiting.append(action)
        for name, query in previews.items():
            self._previews[name] = cache(lambda query=query: self._engine.view(query()))

    def publish(self) -> None:
        self._open()
        for action in self._waiting:
            action()

    def is_previewed(self, name: str) -> bool:
        return name in self._previews

    def relation(self, name: str) -> str:
        """What ref(name) reads inside the chain."""
        return self._previews[name]() if name in self._previews else self._graph.relation(name)
