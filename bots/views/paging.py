"""Spreading a view over as many messages as it needs, leaving nothing out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeVar, cast

from bots.views.blocks import (
    Block,
    Fold,
    Heading,
    Inline,
    Markdown,
    Mention,
    Moment,
    Paragraph,
    Row,
    Verbatim,
    View,
    unfolded,
)
from bots.views.markdown import Code, Excerpt, Prose, Span, Table, nodes_of

_PIECES_A_PAGE = 8
_Part = TypeVar("_Part", bound=Inline | Span)


@dataclass(frozen=True)
class Room:
    """What part of a message holds: a total weight, and a number of blocks."""

    weight: int
    blocks: int
    #: The weight that a body may have in a message with no footer and no buttons, if that is more.
    alone: int = 0


@dataclass(frozen=True)
class _Rest(Verbatim):
    """Continues the text before it."""


def split(view: View, weigh: Callable[[Block], int], body: Room, footer: Room) -> list[View]:
    """The last view has the end of the body, the footer and the buttons.

    The body is cut in the same places whatever the footer holds, so that an edit can redraw the
    last message alone. A footer too long for its room starts in messages before that one.
    """
    changing = [block for block in view.body if isinstance(block, Paragraph) and block.changing]
    fixed = [block for block in view.body if not (isinstance(block, Paragraph) and block.changing)]
    *pages, last = _body_pages(fixed, weigh, body)
    *overflow, end = _pages([*changing, *view.footer], weigh, footer)
    if pages and not (last or end or view.buttons):
        *pages, last = pages
    if not (pages or overflow):
        return [view]
    if overflow:
        pages += _pages([block for page in overflow for block in page], weigh, body)
    closing = tuple(block for block in end if isinstance(block, Paragraph))
    return [*(View(view.title, page) for page in pages), replace(view, body=last, footer=closing)]


def _body_pages(
    blocks: Sequence[Block], weigh: Callable[[Block], int], room: Room
) -> list[tuple[Block, ...]]:
    """Only the last leaves room for a footer."""
    if room.alone <= room.weight:
        return _pages(blocks, weigh, room)
    *pages, last = _pages(blocks, weigh, Room(room.alone, room.blocks))
    return [*pages, last] if sum(map(weigh, last)) <= room.weight else [*pages, last, ()]


def _pages(
    blocks: Sequence[Block], weigh: Callable[[Block], int], room: Room
) -> list[tuple[Block, ...]]:
    if len(blocks) <= room.blocks and sum(map(weigh, blocks)) <= room.weight:
        return [tuple(blocks)]
    pages: list[list[Block]] = [[]]
    weight = count = 0
    for block in blocks:
        for position, (piece, piece_weight) in enumerate(_pieces(block, weigh, room.weight)):
            page = pages[-1]
            if position and (whole := _rejoined(page[-1], piece)):
                # Pieces weigh less together than apart, but weighing them again is slow.
                if weight + piece_weight > room.weight:
                    weight = sum(map(weigh, page))
                if weight + piece_weight <= room.weight:
                    page[-1], weight = whole, weight + piece_weight
                    continue
            if page and (weight + piece_weight > room.weight or count == room.blocks):
                pages.append(page := [])
                weight = count = 0
                if position and isinstance(piece, Fold):
                    piece = replace(piece, summary=f"{piece.summary}, continued")
                    piece_weight = weigh(piece)
            count += not (page and isinstance(page[-1], Excerpt) and isinstance(piece, Excerpt))
            weight += piece_weight
            page.append(piece)
    return [tuple(_joined(page)) for page in pages]


def _rejoined(first: Block, second: Block) -> Block | None:
    """Two pieces of one block as one, where a cut would look like a line break or a second fold."""
    match first, second:
        case Verbatim(start), _Rest(end):
            return replace(first, text=start + end)
        case Fold(summary, (*before, last)), Fold(_, (next, *after)):
            seam = (whole,) if (whole := _rejoined(last, next)) else (last, next)
            return Fold(summary, (*before, *seam, *after))
    return None


def _joined(page: list[Block]) -> Iterator[Block]:
    for are_excerpts, blocks in groupby(page, lambda block: isinstance(block, Excerpt)):
        if are_excerpts:
            yield Excerpt.of(*(n for b in blocks if isinstance(b, Excerpt) for n in b.nodes))
        else:
            yield from map(_mended, blocks)


def _mended(block: Block) -> Block:
    if isinstance(block, Fold):
        return replace(block, blocks=tuple(_joined(list(block.blocks))))
    return Verbatim(block.text, block.diff) if isinstance(block, _Rest) else block


def _pieces(
    block: Block, weigh: Callable[[Block], int], most: int, share: int = 0
) -> Iterator[tuple[Block, int]]:
    """Lines that must be cut anyway are cut finely, so that they fill each message.

    `share` is a part's guessed weight, which spares a long text a weighing at every halving.
    """
    fine, can_be_finer = most // _PIECES_A_PAGE, bool(share) and _has_lines(block)
    weight = share if can_be_finer and share > fine else weigh(block)
    parts = _divide(block) if weight > (fine if can_be_finer else most) else [block]
    if parts == [block]:
        yield block, weight
        return
    for part in parts:
        yield from _pieces(part, weigh, most, weight // len(parts) + 1)


def _has_lines(block: Block) -> bool:
    return any(isinstance(b, Verbatim) and "\n" in b.text[:-1] for b in unfolded([block]))


def _divide(block: Block) -> Sequence[Block]:
    """Smaller blocks with the same content, or the block itself if there are none."""
    match block:
        case Heading(text):
            return [Heading(half) for half in _halve_text(text)]
        case Paragraph(parts):
            return [replace(block, parts=half) for half in _halve(parts)]
        case Row(text, button):
            *first, last = (replace(text, parts=half) for half in _halve(text.parts))
            return [*first, Row(last, button)]
        case Verbatim(text, diff):
            start, *rest = _halve_lines(text)
            return [replace(block, text=start), *(_Rest(half, diff) for half in rest)]
        case Fold(summary, blocks):
            inner = _divide(blocks[0]) if len(blocks) == 1 else blocks
            return [Fold(summary, (each,)) for each in inner]
        case Markdown():
            return _divide_markdown(block)


def _divide_markdown(block: Markdown) -> list[Excerpt]:
    match nodes := nodes_of(block):
        case [Code(text)]:
            nodes = tuple(Code(half.removesuffix("\n")) for half in _halve_text(text))
        case [Prose() as prose]:
            first, *rest = _halve(prose.spans)
            kind = "paragraph" if prose.kind == "item" else prose.kind
            nodes = (
                replace(prose, spans=first),
                *(replace(prose, spans=half, kind=kind, number=None) for half in rest),
            )
        case [Table(rows=rows) as table] if len(rows) > 1:
            middle = len(rows) // 2
            nodes = (replace(table, rows=rows[:middle]), replace(table, rows=rows[middle:]))
        case [Table() as table]:
            nodes = tuple(table.records())
    return [Excerpt.of(node) for node in nodes]


def _halve(parts: tuple[_Part, ...]) -> list[tuple[_Part, ...]]:
    texts = [_text(part) for part in parts]
    halves = _halve_text("".join(texts))
    if len(halves) == 1:
        return [parts]
    index, cut = 0, len(halves[0])
    while cut >= len(texts[index]):
        cut -= len(texts[index])
        index += 1
    if cut == 0:
        return [parts[:index], parts[index:]]
    part, text = parts[index], texts[index]
    return [
        (*parts[:index], _retext(part, text[:cut])),
        (_retext(part, text[cut:]), *parts[index + 1 :]),
    ]


def _text(part: Inline | Span) -> str:
    if isinstance(part, Mention | Moment):
        return "@"  # One character, so that no cut falls inside it.
    return part if isinstance(part, str) else part.text


def _retext(part: _Part, text: str) -> _Part:
    held: Any = part
    return cast(_Part, text if isinstance(part, str) else replace(held, text=text))


def _halve_lines(text: str) -> list[str]:
    """Cut inside a line only if it is the only one: the rest of a diff's line has no sign."""
    middle = len(text) // 2
    ends = (text.rfind("\n", 0, middle) + 1, text.find("\n", middle, -1) + 1)
    cut = min(filter(None, ends), key=lambda end: abs(end - middle), default=0)
    return [text[:cut], text[cut:]] if cut else _halve_text(text)


def _halve_text(text: str) -> list[str]:
    """Cut near the middle: after a line if possible, else after a word."""
    if len(text) < 2:
        return [text]
    middle = len(text) // 2
    cut = (
        text.rfind("\n", middle // 2, middle) + 1
        or text.rfind(" ", middle // 2, middle) + 1
        or middle
    )
    return [text[:cut], text[cut:]]
