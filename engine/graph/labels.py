"""Fitting a skill's words into a drawing."""

import textwrap

from engine.graph.model import Edge

_WIDTH = 28
_LINES = 3
_EDGE_LABELS = 5
#: Joins emoji. Any other character that does not print could break an SVG or disguise a label.
_JOINER = "\u200d"


def wrapped(text: str) -> list[str]:
    """One short line or a few, none of them empty."""
    shown = "".join(c if c.isprintable() or c == _JOINER else " " for c in text)
    lines = textwrap.wrap(" ".join(shown.split()), _WIDTH, max_lines=_LINES, placeholder=" …")
    return lines or ["…"]


def edge_lines(edge: Edge) -> list[str]:
    labels = edge.labels
    if len(labels) > _EDGE_LABELS:
        kept = _EDGE_LABELS - 2
        labels = [*labels[:kept], f"and {len(edge.options) - kept} more"]
        labels += edge.labels[len(edge.options) :]
    return [line for label in labels for line in wrapped(label)]
