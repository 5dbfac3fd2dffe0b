"""A skill's steps and the ways between them, and that graph in other programs' languages."""

from engine.graph.dot import to_dot
from engine.graph.mermaid import to_mermaid
from engine.graph.model import END, START, Edge, Graph, Node, graph_of, node_id

__all__ = ["END", "START", "Edge", "Graph", "Node", "graph_of", "node_id", "to_dot", "to_mermaid"]
