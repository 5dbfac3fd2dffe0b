"""Which edges one pass through a graph takes.

The history gives the step that was left, the way that it was left by, and the step that came next.
An edge is taken only if it has all three, so the jump to a clean-up takes none.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from engine.graph.model import START, Edge, Graph


class Leg(NamedTuple):
    edge: Edge
    #: The place among its labels of the one that says why it was taken.
    label: int | None


class Ways:
    """A graph's edges, by where they lead from."""

    def __init__(self, graph: Graph) -> None:
        self.following = dict(pairwise(node.id for node in graph.nodes))
        self._out: dict[str, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            self._out[edge.source].append(edge)

    def of_option(self, source: str, position: int) -> Edge:
        return next(edge for edge in self._out[source] if position in edge.positions)

    def of_failing(self, source: str) -> Leg | None:
        """None unless it is a fail step."""
        return next((_whole(edge) for edge in self._out[source] if edge.kind == "fail"), None)

    def between(self, source: str, way: int | str, target: str) -> Edge | None:
        edges = [edge for edge in self._out[source] if edge.target == target]
        if isinstance(way, int):
            return next((edge for edge in edges if way in edge.positions), None)
        own = [edge for edge in edges if edge.kind == way]
        # A skill's `on_error` and a policy's `on_reject` have no edge of their own.
        plain = [edge for edge in edges if edge.is_plain and way != "else"]
        return next(iter(own + plain), None)


class Trail:
    def __init__(self, ways: Ways) -> None:
        self.ways = ways
        #: The node that was left and the way, until the next is reached.
        self._heading: tuple[str, int | str] | None = (START, "next")

    def leave(self, node: str, way: int | str | None) -> Leg | None:
        """An option counts when it is chosen, whatever comes between it and its target."""
        self._heading = None if way is None else (node, way)
        if not isinstance(way, int):
            return None
        edge = self.ways.of_option(node, way)
        return Leg(edge, edge.positions.index(way))

    def break_off(self) -> None:
        self._heading = None

    def arrive(self, node: str) -> Leg | None:
        edge = self._into(node)
        self._heading = None
        return _whole(edge) if edge and (edge.condition or not edge.options) else None

    def skip(self, node: str) -> Leg | None:
        """Go past a step whose condition is false: around it if an edge does, or else through."""
        if self.ways.of_failing(node):
            leg = self.arrive(node)
            self._heading = (node, "next")
            return leg
        edge = self._into(node)
        past = edge and self.ways.between(edge.source, "else", self.ways.following[node])
        self._heading = (past.source, "else") if past else (node, "next")
        if edge and (edge.kind in ("error", "reject") or (edge.kind == "else" and not past)):
            return _whole(edge)
        return None

    def _into(self, node: str) -> Edge | None:
        return self.ways.between(*self._heading, node) if self._heading else None


def _whole(edge: Edge) -> Leg:
    return Leg(edge, len(edge.labels) - 1 if edge.labels else None)
