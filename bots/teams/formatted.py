"""Markdown, exact text and diffs as the elements of a card."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from bots.teams import text, widths
from bots.teams.http import Json
from bots.views.markdown import Code, Node, Prose, Span, Spans, Table

# Teams' green text is 2.1:1 on white, and its red 3.2:1 on dark, so the colour goes behind.
_DIFF_TINTS = {"+": "good", "-": "attention"}
_CELL_TEXT: Json = {"size": "Small"}
#: A cell's padding and border.
_CELL_FRAME = 18
#: A longer word is broken, so that one address does not cost a table its columns.
_LONGEST_IN_A_CELL = 130
#: A column is wide enough when its longest cell takes about this many lines.
_LINES_IN_A_CELL = 4


def band(items: list[Json], style: str) -> Json:
    """A background that runs to the card's edges, and so leaves the text all of its room."""
    return {"type": "Container", "style": style, "bleed": True, "items": items}


def verbatim(content: str, diff: bool = False) -> list[Json]:
    rows = content.removesuffix("\n").split("\n")
    tints = _DIFF_TINTS if diff else {}
    return [
        band(text.fixed(group), tint) | {"spacing": "None" if at else "Small"}
        for at, (tint, group) in enumerate(groupby(rows, lambda r: tints.get(r[:1], "emphasis")))
    ]


def markdown(nodes: Sequence[Node]) -> Iterator[Json]:
    for node in nodes:
        match node:
            case Code(content):
                yield from verbatim(content.expandtabs(4))
            case Table():
                yield from _table(node)
            case Prose():
                yield from _prose(node)


def _prose(prose: Prose) -> list[Json]:
    lead = "▎ " if prose.quoted else ""
    if prose.kind == "item":
        marker = "•" if prose.number is None else f"{prose.number}."
        lead += f"{text.NO_BREAK * 4 * (prose.depth - 1)}{marker} "
    else:
        lead += text.NO_BREAK * 4 * prose.depth
    # A heading is only bold: the larger size is the bot's own voice.
    style: Json = {"weight": "Bolder"} if prose.kind == "heading" else {}
    blocks = text.lines((Span(lead), *prose.spans), **style)
    if prose.kind == "item":
        blocks[0]["spacing"] = "Small"
    return blocks


def _table(table: Table) -> Iterator[Json]:
    """Columns if they fit a phone, and otherwise a paragraph for each row."""
    columns = zip(zip(table.head, *table.rows, strict=True), table.widths, strict=True)
    needs = [_need(cells, characters) for cells, characters in columns]
    spare = widths.CARD - sum(needs) - _CELL_FRAME * len(needs)
    if spare < 0:
        for record in table.records():
            first, *rest = _prose(record)
            yield from (first | {"separator": True, "spacing": "Medium"}, *rest)
        return
    weights = [min(characters, 60) + 1 for characters in table.widths]
    rooms = [n + spare * weight / sum(weights) for n, weight in zip(needs, weights, strict=True)]
    head = _row(table.head, rooms, weight="Bolder") | {"style": "emphasis"}
    yield {
        "type": "Table",
        "columns": [{"width": round(room + _CELL_FRAME)} for room in rooms],
        "rows": [head, *(_row(cells, rooms) for cells in table.rows)],
    }


def _need(cells: Sequence[Spans], characters: int) -> float:
    head, *rest = cells
    words = [text.widest_word(head, weight="Bolder", **_CELL_TEXT)]
    words += [text.widest_word(cell, **_CELL_TEXT) for cell in rest]
    letter = widths.of("n", _CELL_TEXT)
    return max(min(max(words), _LONGEST_IN_A_CELL), letter * characters / _LINES_IN_A_CELL, letter)


def _row(cells: Sequence[Spans], rooms: Sequence[float], **style: object) -> Json:
    # A client drops a cell that has nothing in it, and the row's other cells move.
    blank = text.lines([Span(text.NO_BREAK)], **_CELL_TEXT)
    drawn = [
        {"type": "TableCell", "items": text.lines(cell, room, **_CELL_TEXT, **style) or blank}
        for cell, room in zip(cells, rooms, strict=True)
    ]
    return {"type": "TableRow", "cells": drawn}
