"""Views as Adaptive Cards, within Teams' limits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bots.teams import text
from bots.teams.http import Json, compact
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
    Mono,
    Paragraph,
    Row,
    Strong,
    Verbatim,
    View,
    say,
)
from bots.views.markdown import Span, nodes_of
from engine.people import Person

SURFACE = "teams"
PREFIX = "@skillrelay "
CARD_TYPE = "application/vnd.microsoft.card.adaptive"
_MAX_LABEL = 75
_BUTTONS_PER_SET = 6
_STYLES = {"primary": "positive", "danger": "destructive"}

# A message holds 40,000 UTF-16 code units of JSON. The rest is for its envelope and mentions.
_BODY = paging.Room(weight=22_000, blocks=200)
_FOOTER_AND_BUTTONS = 10_000
_LEAST_FOOTER = 1000

# A mention has to be in a TextBlock, which would read these as markup.
_NOT_IN_A_NAME = re.compile(r"[^\w ,.'’()-]|_")


def split(view: View) -> list[View]:
    """Views that each fit a message. A label too long for its button is spelled out above it."""
    buttons, legend = list(view.buttons), []
    for number, button in enumerate(view.buttons, 1):
        if len(button.label) > _MAX_LABEL:
            buttons[number - 1] = replace(button, label=f"{button.label[:60]}… ({number})")
            legend.append(say(f"({number}) {button.label}"))
    left = _FOOTER_AND_BUTTONS - size(_action_sets(buttons))
    return paging.split(
        replace(view, footer=(*legend, *view.footer), buttons=tuple(buttons)),
        lambda block: size(_elements(block)),
        _BODY,
        paging.Room(max(left, _LEAST_FOOTER), _BODY.blocks),
    )


def mentioned(view: View) -> list[Person]:
    blocks = (b.text if isinstance(b, Row) else b for b in (*view.body, *view.footer))
    people = (person for b in blocks if isinstance(b, Paragraph) for person in _people(b.parts))
    return list(dict.fromkeys(people))


def card(view: View, users: Mapping[str, str] | None = None) -> Json:
    """`users` has Teams' own ids for the people mentioned; failing that, an object id serves."""
    body = [element for block in (*view.body, *view.footer) for element in _elements(block)]
    drawn = adaptive((body or text.lines([Span(view.title)])) + _action_sets(view.buttons))
    if people := mentioned(view):
        drawn["msteams"]["entities"] = [
            {
                "type": "mention",
                "text": _tag(person),
                "mentioned": {"id": (users or {}).get(person.id, person.id), "name": _name(person)},
            }
            for person in people
        ]
    return drawn


def adaptive(body: list[Json]) -> Json:
    return {"type": "AdaptiveCard", "version": "1.5", "body": body, "msteams": {"width": "Full"}}


def heading(words: str) -> list[Json]:
    return text.lines([Span(words, bold=True)], size="Large")


def execute(button: Button, **data: object) -> Json:
    drawn = {
        "type": "Action.Execute",
        "title": button.label,
        "verb": button.action.verb,
        "data": {"action": button.action.encode(), **data},
    }
    if button.opens_form:  # Action.Execute cannot open a dialog.
        fetch = {"action": button.action.encode(), "msteams": {"type": "task/fetch"}}
        drawn = {"type": "Action.Submit", "title": button.label, "data": fetch}
    return {**drawn, "style": _STYLES[button.tone]} if button.tone in _STYLES else drawn


def words(view: View) -> str | None:
    """The view as plain text, if that loses nothing."""
    blocks = (*view.body, *view.footer)
    paragraphs = [block for block in blocks if isinstance(block, Paragraph)]
    if view.buttons or len(paragraphs) < len(blocks):
        return None
    if any(isinstance(part, Link) for p in paragraphs for part in p.parts):
        return None
    return " ".join("".join(_span(part).text for part in p.parts) for p in paragraphs)


def _elements(block: Block) -> list[Json]:
    match block:
        case Heading(title):
            return heading(title)
        case Markdown():
            return list(text.formatted(nodes_of(block)))
        case Verbatim():
            return text.verbatim(block.text, block.diff)
        case Fold(_, blocks):
            return [element for inner in blocks for element in _elements(inner)]
        case Paragraph():
            return _paragraph(block)
        case Row(paragraph, button):
            columns = [
                {"type": "Column", "width": "stretch", "items": _paragraph(paragraph)},
                {"type": "Column", "width": "auto", "items": _action_sets([button])},
            ]
            return [{"type": "ColumnSet", "columns": columns}]


def _paragraph(paragraph: Paragraph) -> list[Json]:
    """Mentions go on a line of their own, so that no other text is in their TextBlock."""
    parts = list(paragraph.parts)
    style: Json = {"isSubtle": True, "size": "Small"} if paragraph.quiet else {}
    if not (people := _people(parts)):
        return text.lines(map(_span, parts), **style)
    while parts and (_people(parts[:1]) or parts[0] in (" ", ", ", " · ")):
        del parts[0]
    tags = {"type": "TextBlock", "text": " ".join(map(_tag, people)), "wrap": True}
    return [tags, *({**line, "spacing": "None"} for line in text.lines(map(_span, parts), **style))]


def _people(parts: Sequence[Inline]) -> list[Person]:
    return [p.person for p in parts if isinstance(p, Mention) and p.person.surface == SURFACE]


def _name(person: Person) -> str:
    return " ".join(_NOT_IN_A_NAME.sub(" ", person.name).split()) or "someone"


def _tag(person: Person) -> str:
    return f"<at>{_name(person)}</at>"


def _span(part: Inline) -> Span:
    if isinstance(part, Mention):
        return Span(part.person.name)
    if isinstance(part, str):
        return Span(part)
    if isinstance(part, Link):
        return Span(part.text, url=part.url)
    return Span(part.text, bold=isinstance(part, Strong), code=isinstance(part, Mono))


def _action_sets(buttons: Sequence[Button]) -> list[Json]:
    actions = [execute(button) for button in buttons]
    return [
        {"type": "ActionSet", "actions": actions[start : start + _BUTTONS_PER_SET]}
        for start in range(0, len(actions), _BUTTONS_PER_SET)
    ]


def size(drawn: object) -> int:
    return len(compact(drawn).encode("utf-16-le", "replace")) // 2
