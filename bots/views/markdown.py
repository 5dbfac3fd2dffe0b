"""Markdown as a few kinds of node that any surface can draw.

The text is someone else's, so no node can load or hide anything: an image is a link, HTML is
text, and a link that poses as another address shows where it goes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from bots.views.blocks import Markdown

_MAX_NESTING = 20
_MAX_URL = 2000
# Without "reference", a line such as "[note]: hidden" stays visible.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
    .enable(["table", "strikethrough"])
    .disable("reference")
)
_LINKABLE = re.compile(r"(https?://[^\s/]|mailto:\S)\S*", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:[^\s<>()]|\([^\s<>()]*\))+(?<![.,;:!?'\"”’]))")
_LIKE_AN_ADDRESS = re.compile(r"://|\S[.。．․]\S\S")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    url: str | None = None


Spans = tuple[Span, ...]


@dataclass(frozen=True)
class Prose:
    spans: Spans
    kind: Literal["paragraph", "heading", "item"] = "paragraph"
    #: How many lists it is inside.
    depth: int = 0
    #: An item's number; None for a bullet.
    number: int | None = None
    quoted: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Table:
    head: tuple[Spans, ...]
    rows: tuple[tuple[Spans, ...], ...]
    #: Each column's widest cell in the whole table, so that its pieces are all laid out alike.
    widths: tuple[int, ...]

    def records(self) -> list[Prose]:
        """A paragraph for each row, for where columns do not fit."""
        records = []
        for row in self.rows or (tuple(() for _ in self.head),):
            spans: list[Span] = []
            for name, cell in zip(self.head, row, strict=True):
                spans += [Span("\n"), Span(f"{plain(name)}: ", bold=True), *cell]
            records.append(Prose(tuple(spans[1:])))
        return records


Node = Prose | Code | Table


@dataclass(frozen=True)
class Excerpt(Markdown):
    """Part of a longer text. It stays parsed: cut source would lose an open fence or list."""

    nodes: tuple[Node, ...]

    @classmethod
    def of(cls, *nodes: Node) -> "Excerpt":
        return cls("\n\n".join(map(_words, nodes)), nodes)


def nodes_of(block: Markdown) -> tuple[Node, ...]:
    return block.nodes if isinstance(block, Excerpt) else parse(block.text)


def plain(spans: Spans) -> str:
    return "".join(span.text for span in spans)


def with_addresses(spans: Spans) -> str:
    """The text for where there can be no link."""
    targets = dict.fromkeys(span.url for span in spans if span.url not in (None, span.text))
    return plain(spans) + "".join(f" ({target})" for target in targets)


def gist(text: str) -> str:
    """The words without their markup, for a line of small print."""
    return "\n".join(
        f"A table of {len(node.rows)} rows" if isinstance(node, Table) else _words(node)
        for node in parse(text)
    )


# A card is measured, posted and edited from the same text.
@lru_cache(maxsize=32)
def parse(text: str) -> tuple[Node, ...]:
    tokens = _PARSER.parse(text)
    # The parser drops whatever is nested deeper than its limit.
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return (Code(text),)
    try:
        return tuple(
            _blocks(SyntaxTreeNode(tokens).children, Prose(()), re.split("\r\n?|\n", text))
        )
    except RecursionError:  # Its limit does not cover emphasis.
        return (Code(text),)


def _words(node: Node) -> str:
    if isinstance(node, Table):
        return "\n\n".join(map(_words, node.records()))
    return node.text if isinstance(node, Code) else plain(node.spans)


def _blocks(trees: Sequence[SyntaxTreeNode], within: Prose, source: list[str]) -> Iterator[Node]:
    for tree in trees:
        match tree.type:
            case "paragraph":
                yield replace(within, spans=_spans(tree))
            case "heading":
                yield replace(within, spans=_spans(tree), kind="heading")
            case "hr":
                yield replace(within, spans=(Span("———"),))
            case "fence" | "code_block":
                yield Code(tree.content.removesuffix("\n"))
            case "blockquote":
                yield from _blocks(tree.children, replace(within, quoted=True), source)
            case "bullet_list" | "ordered_list":
                yield from _items(tree, replace(within, depth=within.depth + 1), source)
            case "table":
                yield _table(tree, source)


def _items(tree: SyntaxTreeNode, within: Prose, source: list[str]) -> Iterator[Node]:
    for number, item in enumerate(tree.children, int(tree.attrs.get("start", 1))):
        opens_with_text = bool(item.children) and item.children[0].type == "paragraph"
        yield replace(
            within,
            spans=_spans(item.children[0]) if opens_with_text else (),
            kind="item",
            number=number if tree.type == "ordered_list" else None,
        )
        yield from _blocks(item.children[opens_with_text:], within, source)


def _table(tree: SyntaxTreeNode, source: list[str]) -> Table | Code:
    head, *rows = (
        tuple(map(_spans, row.children)) for part in tree.children for row in part.children
    )
    lines = source[slice(*tree.map or (0, 0))]
    # The parser drops the cells of a row that is longer than the head.
    if any(len(_CELL_BORDER.split(line.strip("> \t").strip("|"))) > len(head) for line in lines):
        return Code("\n".join(lines))
    columns = zip(head, *rows, strict=True)
    widths = tuple(max(cell_len(with_addresses(cell)) for cell in column) for column in columns)
    return Table(head, tuple(rows), widths)


def _spans(tree: SyntaxTreeNode) -> Spans:
    return tuple(span for span in _inline(tree, Span("")) if span.text)


def _inline(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for tree in parent.children:
        match tree.type:
            case "text" | "text_special":
                for index, text in enumerate(_BARE_URL.split(tree.content)):
                    yield replace(style, text=text, url=_linkable(text) if index % 2 else None)
            case "code_inline":
                yield replace(style, text=tree.content, code=True)
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "strong":
                yield from _inline(tree, replace(style, bold=True))
            case "em":
                yield from _inline(tree, replace(style, italic=True))
            case "s":
                yield from _inline(tree, replace(style, strike=True))
            case "link" | "image":
                yield from _link(tree, style)
            case _:
                yield from _inline(tree, style)


def _link(tree: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    target = str(tree.attrs.get("href") or tree.attrs.get("src") or "")
    url = _linkable(target)
    label = tuple(_inline(tree, style))
    words = plain(label).strip()
    names_its_target = target.rstrip("/") in (
        f"{scheme}{words}".rstrip("/") for scheme in ("", "https://", "http://", "mailto:")
    )
    if not words:
        yield replace(style, text=target, url=url)
    elif names_its_target or (url and not _LIKE_AN_ADDRESS.search(words)):
        yield from (replace(span, url=url) for span in label)
    else:
        yield from (replace(span, url=None) for span in label)
        if target:
            yield from (Span(" ("), Span(target, url=url), Span(")"))
    if title := tree.attrs.get("title"):
        yield Span(f" ({title})")


def _linkable(target: str) -> str | None:
    return target if len(target) <= _MAX_URL and _LINKABLE.fullmatch(target) else None
