"""Views as Block Kit messages, within Slack's limits."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bots.slack.richtext import MAX_TEXT, Json, elements, one_table_each, rich_text, section
from bots.views import paging
from bots.views.blocks import (
    Block,
    Button,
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
    View,
    aside,
    say,
)
from bots.views.markdown import Code, Excerpt, Span, nodes_of

SURFACE = "slack"
MAX_LABEL = 75
_MAX_HEADER = 150
_MAX_NOTIFICATION = 150
_BUTTONS_PER_BLOCK = 25
_HOME_BLOCKS = 100
_HOME_IS_FULL = aside("There is more than fits here. Send me inbox, runs or list to see it.")

# A message holds 50 blocks and about 13,000 characters. A view's block draws as two at most,
# and a table adds two, which leaves three for the buttons.
_MESSAGE = 12_000
_BODY = paging.Room(weight=6000, blocks=19, alone=_MESSAGE)
#: Only a call is folded, and its card has few buttons.
_BODY_OF_A_CALL = replace(_BODY, weight=9500)
_FOOTER_BLOCKS = 7
_LEAST_FOOTER = 500
_ELEMENT_WEIGHT = 5
_WHEN = "{date_short_pretty} at {time}"
#: Block Kit has no colours.
_MARKS = {"bad": "🔴 ", "warning": "⚠️ "}

# mrkdwn has no escape for these, so text that holds one is drawn as rich text.
_MRKDWN_MARK = re.compile(r"[*~`]|(?<![^\W_])_|^>", re.MULTILINE)


def split(view: View) -> list[View]:
    """Views that each fit a message. A label too long for its button is spelled out above it."""
    buttons, legend = [], []
    for number, button in enumerate(view.buttons, 1):
        buttons.append(replace(button, label=numbered_label(button.label, number)))
        if len(button.label) > MAX_LABEL:
            legend.append(f"({number}) {button.label}")
    footer = (say("\n".join(legend)), *view.footer) if legend else view.footer
    body = _BODY_OF_A_CALL if any(isinstance(block, Fold) for block in view.body) else _BODY
    left = _MESSAGE - body.weight - sum(len(b.label) + len(b.action.encode()) for b in buttons)
    pages = paging.split(
        replace(view, body=tuple(_unfolded(view.body)), footer=footer, buttons=tuple(buttons)),
        _weight,
        body,
        paging.Room(max(left, _LEAST_FOOTER), _FOOTER_BLOCKS),
    )
    return [part for page in pages for part in _with_one_table(page)]


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from (
            (say(Strong(block.summary)), *block.blocks) if isinstance(block, Fold) else [block]
        )


def _with_one_table(page: View) -> Iterator[View]:
    """Slack takes no more in a message."""
    body: list[Block] = []
    has_table = False
    for block in page.body:
        parts = one_table_each(nodes_of(block)) if isinstance(block, Markdown) else []
        for part in parts:
            if has_table:
                yield View(page.title, tuple(body))
                body = []
            body.append(Excerpt.of(*part))
            has_table = True
        if not parts:
            body.append(block)
    yield replace(page, body=tuple(body)) if has_table else page


def _weight(block: Block) -> int:
    drawn = _blocks(block)
    # A table holds 10,000 characters, which is less than a message.
    return _size(drawn) + _size([each for each in drawn if each["type"] == "table"]) // 4


def message(view: View, thread: str | None = None, subject: str | None = None) -> Json:
    """A private message's buttons carry what their clicks may not name.

    That is the `thread`, and the `subject`: the message in it that a shortcut was used on.
    """
    about = f"{thread or ''}/{subject}" if subject else thread
    blocks = [drawn for block in (*_marked(view), *view.footer) for drawn in _blocks(block, about)]
    buttons = [_button(button, index, about) for index, button in enumerate(view.buttons)]
    for start in range(0, len(buttons), _BUTTONS_PER_BLOCK):
        blocks.append({"type": "actions", "elements": buttons[start : start + _BUTTONS_PER_BLOCK]})
    return {"text": _notification(view), "blocks": blocks or literal(view.title or "…")}


def _marked(view: View) -> list[Block]:
    """The body, with a mark on its heading or its first sentence if it tells of trouble."""
    body, mark = list(view.body), _MARKS.get(view.tone, "")
    for position, block in enumerate(body if mark else ()):
        if isinstance(block, Heading):
            body[position] = Heading(mark + block.text)
            break
        if isinstance(block, Paragraph) and not block.quiet:
            body[position] = replace(block, parts=(mark, *block.parts))
            break
    return body


def home(view: View) -> Json:
    blocks = [block for page in split(view) for block in message(page)["blocks"]]
    if len(blocks) > _HOME_BLOCKS:
        blocks[_HOME_BLOCKS - 1 :] = _blocks(_HOME_IS_FULL)
    return {"type": "home", "blocks": blocks}


def carried_by(action_id: str) -> tuple[str | None, str | None]:
    """The thread and the subject that `message` put in a button."""
    thread, _, subject = action_id.partition("@")[2].partition("/")
    return thread or None, subject or None


def literal(text: str) -> list[Json]:
    return _paragraph(say(text))


def label(text: str, most: int) -> Json:
    return {"type": "plain_text", "text": _shorten(text, most) or "…", "emoji": False}


def numbered_label(text: str, number: int) -> str:
    """The label, or its start and a number that tells it from others that start alike."""
    if len(text) <= MAX_LABEL:
        return text
    suffix = f" ({number})"
    return _shorten(text, MAX_LABEL - len(suffix)) + suffix


def words(view: View) -> str:
    """The view's paragraphs as one line, for where Slack takes no blocks."""
    texts = ("".join(map(_text, b.parts)) for b in view.body if isinstance(b, Paragraph))
    return " ".join(texts) or view.title


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


def _notification(view: View) -> str:
    """Mentions are repeated here, because this is the text that notifications are made from."""
    paragraphs = [b for b in (*view.body, *view.footer) if isinstance(b, Paragraph)]
    people = dict.fromkeys(user for p in paragraphs for part in p.parts if (user := _user(part)))
    title = _escape(_shorten(view.title.strip(), _MAX_NOTIFICATION)) or "…"
    # This text has no `verbatim`: a word joiner keeps a bare @here from being read as one.
    return "".join(f"<@{user}> " for user in people) + title.replace("@", "@\u2060")


def _blocks(block: Block, about: str | None = None) -> list[Json]:
    match block:
        case Heading(text) if text.strip() and len(text) <= _MAX_HEADER:
            return [{"type": "header", "text": label(text, _MAX_HEADER)}]
        case Heading(text):
            return _paragraph(say(Strong(text)))
        case Markdown():
            return rich_text(nodes_of(block))
        case Verbatim(text):
            return rich_text([Code(text)])
        case Fold():
            return [drawn for inner in _unfolded([block]) for drawn in _blocks(inner, about)]
        case Paragraph():
            if block.quiet and (small := _mrkdwn(block)):
                return [{"type": "context", "elements": [small]}]
            return _paragraph(block)
        case Row(paragraph, button):
            drawn = _button(button, 0, about)
            if beside := _mrkdwn(paragraph):
                return [{"type": "section", "text": beside, "accessory": drawn}]
            return [*_paragraph(paragraph), {"type": "actions", "elements": [drawn]}]


def _paragraph(paragraph: Paragraph) -> list[Json]:
    content: list[Json] = []
    for part in paragraph.parts:
        if user := _user(part):
            content.append({"type": "user", "user_id": user})
        elif isinstance(part, Moment):
            when = {"timestamp": int(part.at), "format": _WHEN, "fallback": part.text}
            content.append({"type": "date", **when})
        elif isinstance(part, Link):
            content += [{**e, "type": "link", "url": part.url} for e in elements(Span(part.text))]
        else:
            bold, code = isinstance(part, Strong), isinstance(part, Mono)
            content += elements(Span(_text(part), bold=bold, code=code))
    return [{"type": "rich_text", "elements": [section(content)]}] if content else []


def _mrkdwn(paragraph: Paragraph) -> Json | None:
    """For the blocks that take no rich text. None if mrkdwn cannot show exactly this."""
    source = ""
    for part in paragraph.parts:
        text = _text(part)
        mark = "*" if isinstance(part, Strong) else "`" if isinstance(part, Mono) else ""
        if user := _user(part):
            source += f"<@{user}>"
        elif isinstance(part, Moment):
            source += f"<!date^{int(part.at)}^{_WHEN}|{text}>"
        elif _MRKDWN_MARK.search(text) or (mark and ("\n" in text or text != text.strip())):
            return None
        elif isinstance(part, Link):
            source += f"<{_escape(part.url).replace('|', '%7C')}|{_escape(text)}>"
        elif text:
            source += mark + _escape(text) + mark
    if not source.strip() or len(source) > MAX_TEXT:
        return None
    return {"type": "mrkdwn", "text": source, "verbatim": True}


def _user(part: Inline) -> str | None:
    return part.person.id if isinstance(part, Mention) and part.person.surface == SURFACE else None


def _text(part: Inline) -> str:
    if isinstance(part, Mention):
        return part.person.name
    return part if isinstance(part, str) else part.text


def _button(button: Button, index: int, about: str | None) -> Json:
    drawn = {
        "type": "button",
        "action_id": f"press{index}@{about}" if about else f"press{index}",
        "text": label(button.label, MAX_LABEL),
        "value": button.action.encode(),
    }
    return drawn if button.tone == "plain" else {**drawn, "style": button.tone}


def _size(drawn: object) -> int:
    if isinstance(drawn, list):
        return sum(map(_size, drawn))
    if isinstance(drawn, dict):
        return _ELEMENT_WEIGHT + sum(_size(v) for key, v in drawn.items() if key != "type")
    return len(drawn) if isinstance(drawn, str) else 0
