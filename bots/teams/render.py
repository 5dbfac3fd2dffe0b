"""Views as Adaptive Cards, within Teams' limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import TypeGuard

from bots.teams import formatted, text, widths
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
    Moment,
    Mono,
    Paragraph,
    Row,
    Strong,
    Verbatim,
    View,
    say,
)
from bots.views.markdown import Excerpt, Prose, Span, nodes_of
from engine.people import Person

SURFACE = "teams"
PREFIX = "@skillrelay "
CARD_TYPE = "application/vnd.microsoft.card.adaptive"
_STYLES = {"primary": "positive", "danger": "destructive"}
_DOT = " · "
_TINTS = {"waiting": "accent", "warning": "warning", "good": "good", "bad": "attention"}
_RULE: Json = {"separator": True, "spacing": "Medium"}

# A message holds 40,000 UTF-16 code units of JSON. The rest is for its envelope.
_BODY = paging.Room(weight=26_000, blocks=200, alone=38_000)
_FOOTER_AND_BUTTONS = 12_000
_LEAST_FOOTER = 1000
#: A mention's entity, with Teams' own id for the person but without their name.
_ENTITY = 200

_BUTTONS_PER_SET = 6
#: A button's padding and border, and the gap beside it.
_BUTTON_FRAME = 32
_NUMBERED_LABEL = 16


def split(view: View) -> list[View]:
    """Views that each fit a message."""
    if size(_buttons(view.buttons)) > _FOOTER_AND_BUTTONS - _LEAST_FOOTER:
        view = _with_numbered_buttons(view)
    left = _FOOTER_AND_BUTTONS - size(_buttons(view.buttons))
    footer = paging.Room(max(left, _LEAST_FOOTER), _BODY.blocks)
    return paging.split(view, cache(_weight), _BODY, footer)


def _with_numbered_buttons(view: View) -> View:
    """Long labels move to the footer, which can start in an earlier message."""
    buttons, legend = list(view.buttons), []
    for number, button in enumerate(view.buttons, 1):
        if len(button.label) > _NUMBERED_LABEL or not _fits(button.label):
            short = f"({number}) {button.label[:_NUMBERED_LABEL]}…"
            buttons[number - 1] = replace(button, label=short if _fits(short) else f"({number})")
            legend.append(say(f"({number}) {button.label}"))
    return replace(view, footer=(*legend, *view.footer), buttons=tuple(buttons))


def _weight(block: Block) -> int:
    entities = sum(_ENTITY + 2 * size(text.name(mention)) for mention in _mentions([block]))
    return size(_elements(block, "fold")) + entities


def mentioned(view: View) -> list[Person]:
    return [mention.person for mention in _mentions((*view.body, *view.footer))]


def card(view: View, users: Mapping[str, str] | None = None) -> Json:
    """`users` has Teams' own ids for the people mentioned; failing that, an object id serves."""
    blocks = (*view.body, *view.footer) or (say(view.title),)
    body = [_elements(block, f"f{number}") for number, block in enumerate(blocks)]
    elements = [element for each in body for element in each]
    if view.tone in _TINTS and (tinted := _headline(blocks, body)):
        at = slice(tinted.start, tinted.stop)
        elements[at] = [formatted.band(elements[at], _TINTS[view.tone])]
    drawn = adaptive(elements + _buttons(view.buttons))
    if mentions := _mentions(blocks):
        drawn["msteams"]["entities"] = [
            {
                "type": "mention",
                "text": text.tag(mention),
                "mentioned": {
                    "id": (users or {}).get(mention.person.id, mention.person.id),
                    "name": text.name(mention),
                },
            }
            for mention in mentions
        ]
    return drawn


def _headline(blocks: Sequence[Block], drawn: Sequence[list[Json]]) -> range:
    """Which elements take the view's colour: its first words, with any small print above them."""
    start = end = 0
    for block, elements in zip(blocks, drawn, strict=True):
        count = _tintable(block, elements)
        if not count and start == end:
            start = end = end + len(elements)
            continue
        end += count
        if not (count and isinstance(block, Paragraph) and block.quiet):
            break
    return range(start, end)


def _tintable(block: Block, elements: list[Json]) -> int:
    """How many of its first elements may be tinted. A link would be too faint."""
    match block:
        case Heading():
            return len(elements)
        case Paragraph() if not _has_link(block):
            return len(elements)
        case Markdown() if not isinstance(block, Excerpt):
            match nodes_of(block):
                case [Prose() as first, *_] if not any(span.url for span in first.spans):
                    return len(list(formatted.markdown([first])))
    return 0


def adaptive(body: list[Json]) -> Json:
    return {"type": "AdaptiveCard", "version": "1.5", "body": body, "msteams": {"width": "Full"}}


def heading(words: str) -> list[Json]:
    return text.lines([Span(text.exact(words), bold=True)], size="Large")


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
    if any(map(_has_link, paragraphs)):
        return None
    return " ".join("".join(map(_as_text, p.parts)) for p in paragraphs)


def _as_text(part: Inline) -> str:
    if isinstance(part, Mention):
        return part.person.name
    return part if isinstance(part, str) else part.text


def _has_link(paragraph: Paragraph) -> bool:
    return any(isinstance(part, Link) for part in paragraph.parts)


def _elements(block: Block, id: str) -> list[Json]:
    """`id` is the block's own on its card."""
    match block:
        case Heading(title):
            return heading(title)
        case Markdown():
            return list(formatted.markdown(nodes_of(block)))
        case Verbatim():
            return formatted.verbatim(block.text, block.diff)
        case Fold():
            return _fold(block, id)
        case Paragraph():
            return _paragraph(block)
        case Row(paragraph, button):
            return [_beside(paragraph, execute(button))]


def _paragraph(paragraph: Paragraph, room: float = widths.CARD) -> list[Json]:
    style: Json = {"isSubtle": True, "size": "Small"} if paragraph.quiet else {}
    return text.lines(map(_part, _broken_after_mentions(paragraph)), room, **style)


def _broken_after_mentions(paragraph: Paragraph) -> list[Inline]:
    """Only plain text can share a mention's line, so that line ends at a dot, not in a phrase."""
    parts = list(paragraph.parts)
    mentions = [at for at, part in enumerate(parts) if _is_ours(part)]
    dot = None
    for at in range(mentions[-1] + 1, len(parts)) if mentions else ():
        part = parts[at]
        if isinstance(part, str):
            dot = (at, part) if _DOT in part else dot
        elif dot:
            parts[dot[0]] = "\n".join(dot[1].rsplit(_DOT, 1))
            break
    return parts


def _is_ours(part: Inline) -> TypeGuard[Mention]:
    return isinstance(part, Mention) and part.person.surface == SURFACE


def _part(part: Inline) -> text.Part:
    if isinstance(part, Moment) or _is_ours(part):
        return part
    url = part.url if isinstance(part, Link) else None
    return Span(_as_text(part), bold=isinstance(part, Strong), code=isinstance(part, Mono), url=url)


def _mentions(blocks: Iterable[Block]) -> list[Mention]:
    texts = (block.text if isinstance(block, Row) else block for block in blocks)
    parts = (part for each in texts if isinstance(each, Paragraph) for part in each.parts)
    return list(dict.fromkeys(filter(_is_ours, parts)))


def _fold(fold: Fold, id: str) -> list[Json]:
    """One container takes both presses, so that it keeps the keyboard's focus."""

    def part(name: str, items: list[Json], **rest: object) -> Json:
        return {"type": "Container", "id": id + name, "items": items, "spacing": "None", **rest}

    def label(lead: str) -> list[Json]:
        # Not in the links' colour, which is under 4.5:1 while the pointer darkens the container.
        return text.lines([Span(f"{lead} {fold.summary}")], underline=True)

    toggle = {
        "type": "Action.ToggleVisibility",
        "title": f"Show or hide {fold.summary}",
        "targetElements": [id + name for name in ("show", "hide", "inside")],
    }
    labels = [part("show", label("▸ Show")), part("hide", label("▾ Hide"), isVisible=False)]
    inside = [element for block in fold.blocks for element in _elements(block, id)]
    return [
        {"type": "Container", "selectAction": toggle, "items": labels, "spacing": "Small"},
        part("inside", inside, isVisible=False, spacing="Small"),
    ]


def _buttons(buttons: Sequence[Button]) -> list[Json]:
    """A client cuts a label short, so one too long for a phone is written beside its button."""
    drawn: list[Json] = []
    for fit, group in groupby(buttons, lambda button: _fits(button.label)):
        if fit:
            first, *rest = _action_sets(group)
            drawn += [first | _RULE if drawn else first, *rest]
        else:
            drawn += (
                _beside(say(b.label), execute(replace(b, label="Choose")) | {"tooltip": b.label})
                for b in group
            )
    return drawn


def _action_sets(buttons: Iterable[Button]) -> Iterator[Json]:
    """A set for each row, since a client may squeeze a set's buttons into one."""
    rows: list[list[Button]] = []
    for button in buttons:
        row = [*rows[-1], button] if rows else []
        if 0 < len(row) <= _BUTTONS_PER_SET and _fits(*(each.label for each in row)):
            rows[-1] = row
        else:
            rows.append([button])
    for number, row in enumerate(rows):
        drawn = {"type": "ActionSet", "actions": [execute(button) for button in row]}
        yield drawn | {"spacing": "Small"} if number else drawn


def _button_width(label: str) -> float:
    """The guess for ordinary text is generous enough for a label's half-bold."""
    return widths.of(label, {}) + _BUTTON_FRAME


def _fits(*labels: str) -> bool:
    return sum(map(_button_width, labels)) <= widths.CARD


def _beside(paragraph: Paragraph, action: Json) -> Json:
    words = _paragraph(paragraph, widths.CARD - _button_width(action["title"]) - widths.PADDING)
    button = [{"type": "ActionSet", "actions": [action]}]
    columns = [
        {"type": "Column", "width": width, "verticalContentAlignment": "Center", "items": items}
        for width, items in (("stretch", words), ("auto", button))
    ]
    return {"type": "ColumnSet", "columns": columns, **_RULE}


def size(drawn: object) -> int:
    return len(compact(drawn).encode("utf-16-le", "replace")) // 2
