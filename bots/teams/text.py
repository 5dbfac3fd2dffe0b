"""Text as TextRuns, the one part of an Adaptive Card that reads no Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from bots.teams.http import Json
from bots.views.markdown import Code, Node, Prose, Span, Table

_NO_BREAK = "\xa0"
# Even a TextRun expands {{DATE(…)}}, and <at> could borrow a real mention. Neither spans two runs.
_SEAM = re.compile(r"(?<=\{)(?=\{)|(?<=<)(?=at>)", re.IGNORECASE)
_COLLAPSING = re.compile(r"^ +| {2,}")
_DIFF_COLOURS = {"+": "Good", "-": "Attention"}


def lines(spans: Iterable[Span], **style: object) -> list[Json]:
    """A block for each line, since clients disagree on a line break inside one."""
    rows: list[list[Json]] = [[]]
    for span in spans:
        for number, text in enumerate(span.text.split("\n")):
            if number:
                rows.append([])
            rows[-1] += _runs(text, {**style, **_style(span)})
    return _stacked(rows) if any(rows) else []


def verbatim(text: str, diff: bool = False) -> list[Json]:
    rows = []
    for line in text.removesuffix("\n").split("\n"):
        style: Json = {"fontType": "Monospace"}
        if diff and line[:1] in _DIFF_COLOURS:
            style["color"] = _DIFF_COLOURS[line[0]]
        kept = _COLLAPSING.sub(lambda spaces: _NO_BREAK * len(spaces[0]), line)
        # A client would draw a tab as one space, or as nothing.
        rows.append(_runs(kept.replace("\t", "⇥" + _NO_BREAK), style))
    return _stacked(rows)


def formatted(nodes: Sequence[Node]) -> Iterator[Json]:
    for node in nodes:
        match node:
            case Code(text):
                yield from verbatim(text.expandtabs(4))
            case Table():
                yield from formatted(node.records())
            case Prose():
                yield from _prose(node)


def _prose(prose: Prose) -> list[Json]:
    lead = "▎ " if prose.quoted else ""
    if prose.kind == "item":
        marker = "•" if prose.number is None else f"{prose.number}."
        lead += f"{_NO_BREAK * 4 * (prose.depth - 1)}{marker} "
    else:
        lead += _NO_BREAK * 4 * prose.depth
    # A heading is only bold: the larger size is the bot's own voice.
    style = {"weight": "Bolder"} if prose.kind == "heading" else {}
    blocks = lines((Span(lead), *prose.spans), **style)
    if prose.kind == "item":
        blocks[0]["spacing"] = "Small"
    return blocks


def _style(span: Span) -> Json:
    style: Json = {}
    if span.bold:
        style["weight"] = "Bolder"
    if span.italic:
        style["italic"] = True
    if span.strike:
        style["strikethrough"] = True
    if span.code:
        style["fontType"] = "Monospace"
    if span.url:
        link = {"type": "Action.OpenUrl", "url": span.url}
        style |= {"color": "Accent", "underline": True, "selectAction": link}
    return style


def _runs(text: str, style: Json) -> list[Json]:
    return [{"type": "TextRun", "text": part, **style} for part in _SEAM.split(text) if part]


def _stacked(rows: list[list[Json]]) -> list[Json]:
    blocks: list[Json] = [
        {"type": "RichTextBlock", "inlines": runs or _runs(_NO_BREAK, {})} for runs in rows
    ]
    for block in blocks[1:]:
        block["spacing"] = "None"
    return blocks
