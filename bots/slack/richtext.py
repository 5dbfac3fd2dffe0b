"""Parsed Markdown as Slack's rich text.

Rich text is never parsed again, so whatever its text elements hold, they ping nobody.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from bots.views.markdown import Code, Node, Prose, Span, Spans, Table, plain

Json = dict[str, Any]

MAX_TEXT = 3000
_MAX_INDENT = 8
_MAX_ROWS, _MAX_COLUMNS = 100, 20
# Slack previews a link to one of its messages even when unfurling is off.
_MESSAGE_LINK = re.compile(r"https?://[^/]*slack(-gov)?\.com/archives/", re.IGNORECASE)


def rich_text(nodes: Sequence[Node]) -> list[Json]:
    """A block for each table, and one for whatever is between them."""
    blocks: list[Json] = []
    for node in nodes:
        if _is_drawn_as_table(node):
            blocks.append(_table(node))
            continue
        for part in map(_part, node.records() if isinstance(node, Table) else [node]):
            if not part["elements"]:
                continue
            if not blocks or blocks[-1]["type"] == "table":
                blocks.append({"type": "rich_text", "elements": [part]})
            elif not _extend(blocks[-1]["elements"][-1], part):
                blocks[-1]["elements"].append(part)
    return blocks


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


def one_table_each(nodes: Sequence[Node]) -> list[list[Node]]:
    """The nodes in runs that each have one table of a size that Slack takes. None without any."""
    runs: list[list[Node]] = []
    before: list[Node] = []
    for node in nodes:
        if not _is_drawn_as_table(node):
            (runs[-1] if runs else before).append(node)
            continue
        for start in range(0, len(node.rows) or 1, _MAX_ROWS - 1):
            runs.append([*before, replace(node, rows=node.rows[start : start + _MAX_ROWS - 1])])
            before = []
    return runs


def _is_drawn_as_table(node: Node) -> TypeGuard[Table]:
    return isinstance(node, Table) and len(node.head) <= _MAX_COLUMNS


def _table(table: Table) -> Json:
    head = [tuple(replace(span, bold=True) for span in cell) for cell in table.head]
    return {
        "type": "table",
        # Or a long cell would be cut short.
        "column_settings": [{"is_wrapped": True} for _ in head],
        "rows": [[_cell(cell) for cell in row] for row in (head, *table.rows)],
    }


def _cell(spans: Spans) -> Json:
    if all(span == Span(span.text) for span in spans):
        return {"type": "raw_text", "text": plain(spans) or " "}
    content = [element for span in spans for element in elements(span)]
    return {"type": "rich_text", "elements": [section(content)]}
