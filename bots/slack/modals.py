"""Forms as Slack modals. An input block's id is its field's name."""

from pydantic import BaseModel

from bots.slack import render
from bots.slack.richtext import MAX_TEXT, Json
from bots.views import Action, Form, View
from engine.people import Place
from engine.skills.model import Input

CALLBACK_ID = "form"
_MAX_TITLE = 24
_MAX_PROMPT = 2000
_MAX_CHOICES = 100
_MAX_CHOICE_VALUE = 150


class Origin(BaseModel):
    """Kept in the modal, because a submission names neither its button nor its channel."""

    action: Action
    place: Place


def modal(form: Form, origin: Origin) -> Json:
    blocks = render.literal(form.title) if len(form.title) > _MAX_TITLE else []
    for field in form.fields:
        blocks += _field(field, form.values.get(field.name, ""))
    return {
        "type": "modal",
        "callback_id": CALLBACK_ID,
        "private_metadata": origin.model_dump_json(),
        "title": render.label(form.title, _MAX_TITLE),
        "submit": render.label("Submit", _MAX_TITLE),
        "close": render.label("Not now", _MAX_TITLE),
        "blocks": blocks,
    }


def notice(view: View) -> Json:
    """What takes the place of a form that can no longer be submitted."""
    return {
        "type": "modal",
        "title": render.label("skillrelay", _MAX_TITLE),
        "close": render.label("Close", _MAX_TITLE),
        "blocks": render.message(view)["blocks"],
    }


def _field(field: Input, value: str) -> list[Json]:
    """The input, after whatever is too long for it to show."""
    prompt = (field.prompt or field.description or "").strip() or field.name
    above = [prompt] if len(prompt) > _MAX_PROMPT else []
    choices = {"true": "Yes", "false": "No"} if field.type == "boolean" else {}
    if field.enum and not choices:
        choices = {choice: choice for choice in field.enum}
    hint = "Separate the items with commas." if field.type == "array" else None
    optional = not field.required

    if choices and _selectable(field, choices):
        element = _select(choices, value)
        numbered = enumerate(choices.values(), 1)
        above += [f"({n}) {text}" for n, text in numbered if len(text) > render.MAX_LABEL]
    else:
        free_text = field.type == "string" and not field.pattern and not choices
        element = {"type": "plain_text_input", "multiline": free_text or "\n" in value}
        if choices:
            above += [f"Choices for {field.name}:", *choices]
        if len(value) > MAX_TEXT:
            hint, optional = "Leave this empty for the default, which is too long to show.", True
        elif value:
            element["initial_value"] = value

    block = {
        "type": "input",
        "block_id": field.name,
        "label": render.label(field.name if len(prompt) > _MAX_PROMPT else prompt, _MAX_PROMPT),
        "optional": optional,
        "element": {**element, "action_id": "value"},
    }
    if hint:
        block["hint"] = render.label(hint, _MAX_PROMPT)
    return [*render.literal("\n".join(above)), block]


def _selectable(field: Input, choices: dict[str, str]) -> bool:
    fit = all(0 < len(value) <= _MAX_CHOICE_VALUE for value in choices)
    return fit and len(choices) <= _MAX_CHOICES and field.type != "array"


def _select(choices: dict[str, str], chosen: str) -> Json:
    options = {
        value: {
            "text": render.label(render.numbered_label(text, n), render.MAX_LABEL),
            "value": value,
        }
        for n, (value, text) in enumerate(choices.items(), 1)
    }
    select: Json = {"type": "static_select", "options": list(options.values())}
    return {**select, "initial_option": options[chosen]} if chosen in options else select
