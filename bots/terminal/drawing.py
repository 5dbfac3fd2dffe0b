"""Views as rich renderables, in which nobody's text can steer the terminal."""

import re
from datetime import datetime
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import Markdown as RichMarkdown
from rich.markdown import MarkdownElement, TableElement
from rich.table import Table
from rich.text import Text

from bots.views.blocks import (
    Block,
    Fold,
    Heading,
    Inline,
    Link,
    Markdown,
    Mention,
    Moment,
    Mono,
    Paragraph,
    Row,
    Strong,
    Verbatim,
)

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# With HTML on, rich would drop anything in angle brackets.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_DIFF_STYLES = {"+": "green", "-": "red"}


def console(stderr: bool = False) -> Console:
    """A console that prints a string as it is. Log readers get lines whole, unwrapped."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    made.soft_wrap = not made.is_terminal
    return made


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def literal(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def verdict(good: bool | None, subject: str, detail: str = "") -> Text:
    """A line in a checklist. None is for what works, but deserves a look."""
    mark = {True: ("✓ ", "green"), False: ("✗ ", "red"), None: ("! ", "yellow")}[good]
    indented = detail.replace("\n", "\n  ")
    return Text.assemble(mark, literal(subject, "bold"), literal(detail and f": {indented}"))


def draw(block: Block, formatted: bool) -> RenderableType:
    """Unless `formatted`, Markdown stays as it was written, which suits a file or a pipe."""
    match block:
        case Heading(text):
            return literal(f"◆ {text}", "bold magenta")
        case Markdown(text):
            return _markdown(text) if formatted else literal(text.rstrip())
        case Verbatim(text, diff):
            lines = text.removesuffix("\n").split("\n")
            styled = (literal(n, _DIFF_STYLES.get(n[:1], "") if diff else "cyan") for n in lines)
            return Text("\n").join(styled)
        case Fold(summary, blocks):
            return Group(literal(summary, "bold"), *(draw(inner, formatted) for inner in blocks))
        case Row(text):
            return paragraph(text)
        case Paragraph():
            return paragraph(block)


def paragraph(block: Paragraph) -> Text:
    return Text.assemble(*map(_inline, block.parts), style="dim" if block.quiet else "")


def _inline(part: Inline) -> Text:
    match part:
        case Strong(text):
            return literal(text, "bold")
        case Mono(text):
            return literal(text, "cyan")
        case Mention(person):
            return literal(person.name)
        case Link(text, url):
            return literal(f"{text} ({url})")
        case Moment(at):
            return literal(f"{datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M %Z}")
        case str():
            return literal(part)


class _WholeTable(TableElement):
    """Folds a long cell, which rich would cut short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _WholeMarkdown(RichMarkdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = RichMarkdown.elements | {
        "table_open": _WholeTable
    }


def _markdown(text: str) -> RichMarkdown:
    # Without hyperlinks, a link's address is printed beside its text and cannot hide behind it.
    drawn = _WholeMarkdown("", hyperlinks=False)
    drawn.parsed = _PARSER.parse(printable(text))
    for block in drawn.parsed:
        for token in block.children or ():
            # The parser decodes entities, so "&#x202e;" is only now a control character.
            token.content = printable(token.content)
            if token.type == "softbreak":
                token.type = "hardbreak"
            for inner in token.children or ():
                inner.content = printable(inner.content)
    return drawn
