"""A graph as a Mermaid flowchart."""

import re

from engine.graph.labels import edge_lines, wrapped
from engine.graph.model import Graph

_SHAPES = {
    "start": '(["{}"])',
    "end": '(["{}"])',
    "llm": '("{}")',
    "confirmation": '{{{{"{}"}}}}',
    "skill": '[["{}"]]',
    "wait": '[/"{}"/]',
    "message": '>"{}"]',
    "fail": '{{"{}"}}',
    "ask": '{{{{"{}"}}}}',
}
_DOTTED = {"abort", "else", "error", "reject", "fail"}
#: What Mermaid would read as a string's end, HTML, Markdown, an icon, maths or a directive.
_SYNTAX = re.compile(r"""["#&<>`*$%:;|\\\[\]{}~]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) """)


def to_mermaid(graph: Graph) -> str:
    # Numbered, because a step's id may hold "--" or be a word of Mermaid's.
    names = {node.id: f"n{n}" for n, node in enumerate(graph.nodes)}
    lines = ["flowchart TD"]
    for n, (stage, nodes) in enumerate(graph.stages):
        drawn = []
        for node in nodes:
            label = wrapped(node.label) + (wrapped(node.caption) if node.caption else [])
            drawn.append(names[node.id] + _SHAPES.get(node.type, '["{}"]').format(_text(label)))
        if stage:
            title = _text(wrapped(stage))
            drawn = [f'subgraph stage{n} ["{title}"]', *(f"  {line}" for line in drawn), "end"]
        lines += [f"  {line}" for line in drawn]
    for edge in graph.edges:
        arrow = "-.->" if edge.kind in _DOTTED else "-->"
        words = f'|"{_text(edge_lines(edge))}"|' if edge.labels else ""
        lines.append(f"  {names[edge.source]} {arrow}{words} {names[edge.target]}")
    return "\n".join([*lines, ""])


def _text(lines: list[str]) -> str:
    return "<br/>".join(_SYNTAX.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
