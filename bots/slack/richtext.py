"""Parsed Markdown as Slack's rich text.

Rich text is never parsed again, so whatever its text elements hold, they ping nobody.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rich.cells import cell_len

from bots.views.markdown import Code, Node, Prose, Span, Table, with_addresses

Json = dict[str, Any]

MAX_TEXT = 3000
_MAX_INDENT = 8
_MAX_TABLE_WIDTH = 90
# Slack previews a link to one of its messages even when unfurling is off.
_MESSAGE_LINK = re.compile(r"https?://[^/]*slack(-gov)?\.com/archives/", re.IGNORECASE)


def rich_text(nodes: Sequence[Node]) -> list[Json]:
    """One block, or none if there is nothing to show."""
    parts: list[Json] = []
    for node in _without_tables(nodes):
        part = _part(node)
        if part["elements"] and not (parts and _extend(parts[-1], part)):
            parts.append(part)
    return [{"type": "rich_text", "elements": parts}] if parts else []


def elements(span: Span) -> list[Json]:
    if span.url and _MESSAGE_LINK.match(span.url):
        label = [] if span.text == span.url else elements(Span(f"{span.text} "))
        return label + elements(Span(span.url, code=True))
    element: Json = {"type": "link", "url": span.url} if span.url else {"type": "text"}
    if style := {name: True for name in ("bold", "italic", "strike", "code") if vars(span)[name]}:
        element["style"] = style
    starts = range(0, len(span.text), MAX_TEXT)
    return [{**element, "text": span.text[start : start + MAX_TEXT]} for start in starts]


def section(content: list[Json]) -> Json:
    return {"type": "rich_text_section", "elements": content}


def _part(node: Prose | Code) -> Json:
    if isinstance(node, Code):
        return {"type": "rich_text_preformatted", "elements": elements(Span(node.text))}
    spans = node.spans
    if node.kind == "heading":
        # Only bold: a header block is the bot's own voice.
        spans = tuple(replace(span, bold=True) for span in spans)
    content = [element for span in spans for element in elements(span)]
    if node.number == 0:  # Slack's lists cannot count from nought.
        content = elements(Span("0. ")) + content
    elif node.kind == "item":
        listed: Json = {
            "type": "rich_text_list",
            "style": "ordered" if node.number else "bullet",
            "indent": min(node.depth - 1, _MAX_INDENT),
            "border": int(node.quoted),
            "elements": [section(content or elements(Span(" ")))],
        }
        return {**listed, "offset": node.number - 1} if node.number else listed
    return {"type": "rich_text_quote", "elements": content} if node.quoted else section(content)


def _extend(last: Json, part: Json) -> bool:
    """Add the part to the one before it, if it continues that list or run of paragraphs."""
    if part["type"] == "rich_text_preformatted":
        return False
    if any(last.get(key) != part.get(key) for key in ("type", "style", "indent", "border")):
        return False
    if "offset" in part and part["offset"] != last["offset"] + len(last["elements"]):
        return False
    if part["type"] != "rich_text_list":
        last["elements"] += elements(Span("\n\n"))
    last["elements"] += part["elements"]
    return True


def _without_tables(nodes: Sequence[Node]) -> Iterator[Prose | Code]:
    for node in nodes:
        if not isinstance(node, Table):
            yield node
        elif columns := _columns(node):
            yield columns
        else:
            yield from node.records()


def _columns(table: Table) -> Code | None:
    """The table aligned in monospace, unless its lines would wrap."""
    widths = table.widths
    if sum(widths) + 2 * len(widths) > _MAX_TABLE_WIDTH:
        return None
    rows = [[with_addresses(cell) for cell in row] for row in (table.head, *table.rows)]
    rows.insert(1, ["─" * width for width in widths])
    lines = (
        "  ".join(c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        for row in rows
    )
    return Code("\n".join(line.rstrip() for line in lines))
