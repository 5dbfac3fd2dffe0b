"""Fitting a skill's words into a drawing."""

import textwrap
import unicodedata
from typing import NamedTuple

from engine.graph.model import Edge

#: In columns, of which a wide character takes two.
_WIDTH = 28
_LINES = 3
_EDGE_LABELS = 5
#: Joins emoji. Any other character that does not print could break an SVG or disguise a label.
_JOINER = "\u200d"
#: Stands for a wide character's second column while text is wrapped.
_FILLER = "\0"


class Caption(NamedTuple):
    """One of an edge's labels as it is drawn, or the line that stands for several."""

    lines: list[str]
    #: Their places in `Edge.labels`.
    labels: list[int]


def wrapped(text: str) -> list[str]:
    """One short line or a few, none of them empty."""
    shown = "".join(c if c.isprintable() or c == _JOINER else " " for c in text)
    filled = "".join(c + _FILLER * _is_wide(c) for c in " ".join(shown.split()))
    lines = textwrap.wrap(filled, _WIDTH, break_on_hyphens=False)
    if len(lines) > _LINES:
        lines[_LINES - 1 :] = [f"{lines[_LINES - 1][: _WIDTH - 2].rstrip()} …"]
    return [kept for line in lines if (kept := line.replace(_FILLER, "").strip())] or ["…"]


def ems(line: str) -> float:
    """About how wide a line is. The Graphviz in the page knows the widths of ASCII alone."""
    marks = ("Mn", "Cf")
    spaced = (c for c in line if unicodedata.category(c) not in marks)
    return sum(0.5 if c.isascii() else 1.05 if _is_wide(c) else 0.65 for c in spaced)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


def captions(edge: Edge) -> list[Caption]:
    found = [Caption(wrapped(label), [n]) for n, label in enumerate(edge.labels)]
    if len(found) > _EDGE_LABELS:
        rest = range(_EDGE_LABELS - 2, len(edge.options))
        found[rest.start : rest.stop] = [Caption([f"and {len(rest)} more"], list(rest))]
    return found


def edge_lines(edge: Edge) -> list[str]:
    return [line for caption in captions(edge) for line in caption.lines]
