"""A graph holds a run's nodes, in an order that puts each node after its inputs."""

from collections.abc import Iterator

from tallyvec.engine.node import AnyNode
from tallyvec.errors import ConfigError


class Graph:
    def __init__(self, *wanted: AnyNode) -> None:
        """Collect the wanted nodes, and all the nodes on which they depend."""
        self.wanted = wanted
        self._nodes: dict[str, AnyNode] = {}
        for node in wanted:
            self._add(node)

    def __iter__(self) -> Iterator[AnyNode]:
        return iter(self._nodes.values())

    def __contains__(self, name: str) -> bool:
        return name in self._nodes

    def __getitem__(self, name: str) -> AnyNode:
        return self._nodes[name]

    def until(self, name: str | None) -> "Graph":
        if name is None:
            return self
        if name not in self:
            raise ConfigError(f"until: {name!r} is not a stage. The stages are {', '.join(self._nodes)}.")
        return Graph(self[name])

    def identify(self) -> bool:
        """Bring the nodes' fingerprints up to date with their inputs, and tell whether any changed."""
        before = [node.fingerprint for node in self]
        for node in self:
            node.identify()
        return before != [node.fingerprint for node in self]

    def _add(self, node: AnyNode) -> None:
        if self._nodes.get(node.name) is node:
            return
        for source in node.inputs:
            self._add(source)
        if node.name in self._nodes:
            raise ValueError(f"two nodes are named {node.name!r}")
        self._nodes[node.name] = node


def inexact_ancestors(node: AnyNode) -> list[AnyNode]:
    """Return the nodes upstream of this one whose results depend on how they were planned."""
    return [ancestor for ancestor in Graph(*node.inputs) if not ancestor.exact]
