"""Views and forms as data for the local chat's page, which makes each string a text node."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from bots.views.blocks import (
    Block,
    Button,
    Fold,
    Form,
    Inline,
    Markdown,
    Mention,
    Moment,
    Paragraph,
    Row,
    View,
)
from bots.views.fields import Control, control
from bots.views.markdown import nodes_of
from bots.views.ticks import ABOUT, TickForm
from engine.people import Person

Json = dict[str, Any]


def described(view: View) -> Json:
    return {
        "title": view.title,
        "tone": view.tone,
        "blocks": [_block(block) for block in (*view.body, *view.footer)],
        "buttons": [described_button(button) for button in view.buttons],
        "file": view.file and view.file.model_dump(),
    }


def words_of(view: Json) -> str:
    """The text of a view that `described` gave."""
    return "\n".join(map(_words, view["blocks"]))


def _words(part: Json) -> str:
    match part:
        case {"is": "Moment", "at": at}:
            return Moment(at).text
        case {"is": "Row", "text": text}:
            return _words(text)
        case {"is": "Table", "head": head, "rows": rows}:
            cells = (("".join(map(_words, cell)) for cell in row) for row in (head, *rows))
            return "\n".join(map(" | ".join, cells))
        case {"blocks": lines} | {"nodes": lines}:
            return "\n".join(map(_words, lines))
        case {"parts": pieces} | {"spans": pieces}:
            return "".join(map(_words, pieces))
    return str(part.get("text", ""))


def described_form(form: Form, people: Iterable[Person]) -> Json:
    """`people` are those whom a person's field offers."""
    names = {person.id: person.name for person in people}
    controls = [_offering(control(f, form.values.get(f.name, "")), names) for f in form.fields]
    if isinstance(form, TickForm):
        controls = [
            Control(tick.name, tick.label, "tick", False, str(tick.is_on).lower(), {}, [], None)
            for tick in form.ticks
        ]
    return {
        "about": ABOUT if isinstance(form, TickForm) else None,
        "action": form.action.encode(),
        "title": form.title,
        "submit": form.submit,
        "fields": [
            # As pairs, since a page would sort the keys that look like numbers.
            asdict(c) | {"options": list(c.options.items()), "error": form.errors.get(c.name)}
            for c in controls
        ],
    }


def _offering(shown: Control, names: dict[str, str]) -> Control:
    if shown.kind != "person":
        return shown
    return replace(shown, kind="one", options=shown.options | names)


def _block(block: Block) -> Json:
    match block:
        case Paragraph():
            return {"is": "Paragraph", "quiet": block.quiet, "parts": [*map(_inline, block.parts)]}
        case Row():
            return {
                "is": "Row",
                "text": _block(block.text),
                "button": described_button(block.button),
            }
        case Fold(summary, blocks):
            return {"is": "Fold", "summary": summary, "blocks": [*map(_block, blocks)]}
        case Markdown():
            return {"is": "Markdown", "nodes": [_tagged(node) for node in nodes_of(block)]}
        case _:
            return _tagged(block)


def _inline(part: Inline) -> Json:
    if isinstance(part, Mention):
        return {"is": "Mention", "text": f"@{part.person.name}"}
    return {"text": part} if isinstance(part, str) else _tagged(part)


def described_button(button: Button) -> Json:
    return {"label": button.label, "tone": button.tone, "action": button.action.encode()}


def _tagged(part: Any) -> Json:
    return {"is": type(part).__name__, **asdict(part)}
