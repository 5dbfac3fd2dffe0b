"""Forms as cards, which take the place of a question's card for the person who clicked."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from bots.teams import render, text
from bots.teams.http import Json
from bots.views.blocks import Action, Button, Form
from bots.views.markdown import Span
from engine.skills.model import Input

#: The verb of the button that closes a form and brings the question back.
BACK = "back"
# An input's value would overwrite any key of ours that had its id.
_INPUT = "field_"
_MAX_CARD = 34_000
_MAX_LABEL = 200


class Pressed(BaseModel):
    """An Action.Execute's data: our keys, and the inputs that were not empty."""

    model_config = ConfigDict(extra="allow")

    action: str
    fields: list[str] | None = None

    @property
    def values(self) -> dict[str, str] | None:
        if self.fields is None:
            return None
        given = self.model_extra or {}
        return {name: _as_typed(given.get(_INPUT + name)) for name in self.fields}


def card(form: Form) -> Json:
    """While the card is too big, the field with the longest value is left out, and keeps it."""
    shown = {field.name: field for field in form.fields}
    while True:
        drawn = _card(form, shown)
        longest = max(shown, key=lambda name: len(form.values.get(name, "")), default="")
        if render.size(drawn) <= _MAX_CARD or not form.values.get(longest):
            return drawn
        del shown[longest]


def _card(form: Form, shown: Mapping[str, Input]) -> Json:
    body = render.heading(form.title)
    for field in form.fields:
        if field.name in shown:
            body += _field(field, form.values.get(field.name, ""))
        else:
            note = f"{field.name} is too long to edit here, and keeps its value."
            body += text.lines([Span(note)], isSubtle=True)
        if error := form.errors.get(field.name):
            body += _error(error if field.name in error else f"{field.name}: {error}")
    for name in sorted(form.errors.keys() - {field.name for field in form.fields}):
        body += _error(form.errors[name])
    cancel = Button("Cancel", form.cancel or replace(form.action, verb=BACK))
    actions = [
        render.execute(Button(form.submit, form.action, "primary"), fields=list(shown)),
        {**render.execute(cancel), "associatedInputs": "none"},
    ]
    return render.adaptive([*body, {"type": "ActionSet", "actions": actions}])


def _error(message: str) -> list[Json]:
    return text.lines([Span(message)], color="Attention")


def _field(field: Input, value: str) -> list[Json]:
    prompt = (field.prompt or field.description or "").strip() or field.name
    # A label may be read as markup, so a prompt that could be taken for some goes above it.
    as_label = len(prompt) <= _MAX_LABEL and not set(prompt) & set("*_[{<\n")
    above = [] if as_label or prompt == field.name else text.lines([Span(prompt)])
    element: Json = {"id": _INPUT + field.name, "label": prompt if as_label else field.name}
    if field.required:
        element |= {"isRequired": True, "errorMessage": "This needs a value."}
    choices = {choice: choice for choice in field.enum or ()}
    if field.type == "boolean":
        choices = {"true": "Yes", "false": "No"}
    if choices and field.type != "array":
        options = [{"title": title, "value": choice} for choice, title in choices.items()]
        element |= {"type": "Input.ChoiceSet", "choices": options}
        value = value if value in choices else ""
    else:
        # Numbers too: Input.Number would round a long one, and cannot show a refused one again.
        free_text = field.type == "string" and not field.pattern
        element |= {"type": "Input.Text", "isMultiline": free_text or "\n" in value}
        if field.type == "array":
            element["placeholder"] = "Separate the items with commas."
        if choices:
            above += text.lines([Span(f"Choices for {field.name}: {', '.join(choices)}")])
    return [*above, {**element, "value": value} if value else element]


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def read(value: object) -> tuple[Action, dict[str, str] | None]:
    """What an invoke's value asks for. Raises ValueError unless a person pressed our button."""
    match value:
        # A client sends the automatic trigger on merely showing a card.
        case {"trigger": "automatic"}:
            pass
        case {"action": {"data": data}}:
            pressed = Pressed.model_validate(data)
            return Action.decode(pressed.action), pressed.values
    raise ValueError("not a press of a button")
