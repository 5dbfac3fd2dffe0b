"""A graph in Graphviz's language. Its ids and classes reach the SVG, for a page to style."""

import html
from itertools import pairwise

from engine.graph.labels import edge_lines, ems, wrapped
from engine.graph.model import Edge, Graph, Node

_HEAD = """\
digraph skill {
  graph [fontname="Helvetica", fontsize=11, fontcolor="#57606a", pad=0.25,
         nodesep=0.45, ranksep=0.28, newrank=true]
  node [fontname="Helvetica", fontsize=13, fontcolor="#1f2328", shape=box,
        style="rounded,filled", width=1.9, height=0.6, margin="0.2,0.09", penwidth=1.2]
  edge [fontname="Helvetica", fontsize=11, fontcolor="#424a53", color="#8c959f",
        arrowsize=0.7, penwidth=1.2]"""
_STAGE = 'class="stage", labeljust=l, style="rounded,filled", color="#d8dee4", fillcolor="#f6f8fa"'
_TERMINAL = 'color="#57606a", fillcolor="#eaeef2", width=0.9, height=0.36, margin="0.1,0.04"'
_NODES = {
    "start": _TERMINAL,
    "end": _TERMINAL,
    "llm": 'color="#8172d5", fillcolor="#f3f0ff"',
    "confirmation": 'color="#c28a1b", fillcolor="#fff8e5"',
    "tool": 'color="#2f9479", fillcolor="#e8f8f2"',
    "skill": 'color="#4485d1", fillcolor="#eaf3ff"',
    "ask": 'color="#c28a1b", fillcolor="#fff8e5"',
    "fail": 'color="#c4554d", fillcolor="#fff0ee"',
}
_PLAIN = 'color="#8c959f", fillcolor="#f6f8fa"'
_WARNING = 'color="#c4554d", fontcolor="#a8362e"'
_EDGES = {
    "goto": 'color="#6e5fc9"',
    "else": "style=dashed",
    "abort": f"style=dashed, {_WARNING}",
    "fail": f"style=dashed, {_WARNING}",
    "error": f"style=dotted, {_WARNING}",
    "reject": f"style=dotted, {_WARNING}",
}
#: Keeps the steps in one column, in the order in which they are written.
_SPINE = "weight=100"
#: Within a stage, Graphviz would draw an edge back to the step above on top of the spine.
_ASIDE = "tailport=e, headport=e"


def to_dot(graph: Graph, room: int = 0) -> str:
    """`room` is the points to leave empty beside each edge's label."""
    lines = [_HEAD]
    for n, (stage, nodes) in enumerate(graph.stages):
        if stage is None:
            lines += [f"  {_node(node)}" for node in nodes]
            continue
        lines.append(f"  subgraph cluster_{n} {{")
        label = _table(_rows(wrapped(stage), 11, "left"))
        lines.append(f'    graph [id="stage-{n}", label=<{label}>, {_STAGE}]')
        lines += [*(f"    {_node(node)}" for node in nodes), "  }"]
    gaps = dict.fromkeys(pairwise(node.id for node in graph.nodes))
    boxed = {(a.id, b.id) for stage, nodes in graph.stages if stage for a, b in pairwise(nodes)}
    for edge in graph.edges:
        ends = edge.source, edge.target
        course = _SPINE if ends in gaps else _ASIDE if ends[::-1] in boxed else None
        lines.append(f"  {_edge(edge, room, course)}")
        gaps.pop(ends, None)
    lines += [f'  "{above}" -> "{below}" [style=invis, {_SPINE}]' for above, below in gaps]
    return "\n".join([*lines, "}", ""])


def _node(node: Node) -> str:
    caption = _rows(wrapped(node.caption), 10, font=' color="#57606a"') if node.caption else []
    label = _table([*_rows(wrapped(node.label), 13), *caption])
    look = _NODES.get(node.type, _PLAIN)
    return f'"{node.id}" [id="{node.id}", class="{node.type}", label=<{label}>, {look}]'


def _edge(edge: Edge, room: int, course: str | None) -> str:
    # The empty cells keep the words off the lines.
    rows = _rows(edge_lines(edge), 11, "left")
    label = rows and _table([f'<td width="6"></td>{r}<td width="{6 + room}"></td>' for r in rows])
    attributes = (
        f'id="{edge.id}", class="{edge.kind}"',
        f"label=<{label}>" if label else None,
        _EDGES.get(edge.kind),
        course,
    )
    return f'"{edge.source}" -> "{edge.target}" [{", ".join(filter(None, attributes))}]'


def _table(rows: list[str]) -> str:
    cells = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1">{cells}</table>'


def _rows(lines: list[str], points: int, align: str = "center", font: str = "") -> list[str]:
    """A cell for each line, since only a cell can be given a least width."""
    return [
        f'<td align="{align}" width="{round(ems(line) * points)}">'
        f'<font point-size="{points}"{font}>{_text(line)}</font></td>'
        for line in lines
    ]


def _text(line: str) -> str:
    # Graphviz expands \N and the like even in an HTML label.
    return html.escape(line).replace("\\", "\\\\")
