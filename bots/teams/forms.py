"""Forms as dialogs, which no edit of a card can close.

An older card's button cannot open one, so its form takes the card's place for whoever clicked.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from bots.teams import formatted, render, text
from bots.teams.http import Json
from bots.views.blocks import Action, Button, Form, Markdown, View, say
from bots.views.fields import control
from bots.views.markdown import Span
from bots.views.ticks import ABOUT, Tick, TickForm
from engine.machine.naming import platform_id
from engine.skills.model import Input

#: The verb of the button that closes a form and brings the question back.
BACK = "back"
# An input's value would overwrite any key of ours that had its id.
_INPUT = "field_"
_MAX_CARD = 34_000
_MAX_LABEL = 200
#: Teams cuts a dialog's title at about this length on a phone.
_MAX_TITLE = 30
#: A choice needs a value, and a form reads a blank one as none.
_NONE = " "
_KEPT = "It keeps the value that it had before the form was opened."
#: The client searches the organisation itself, and sends back an Entra id.
_PEOPLE = {"type": "Data.Query", "dataset": "graph.microsoft.com/users"}
_FILL_IN = say("Fill this in to go on.")


class Pressed(BaseModel):
    """A button's data: our keys, and the inputs that were not empty."""

    model_config = ConfigDict(extra="allow")

    action: str
    fields: list[str] | None = None

    @property
    def values(self) -> dict[str, str] | None:
        if self.fields is None:
            return None
        given = self.model_extra or {}
        return {name: _as_typed(given.get(_INPUT + name)) for name in self.fields}


def dialog(form: Form) -> Json:
    """The task that shows the form."""
    fits = len(form.title) <= _MAX_TITLE
    content = _fitted(form, _dialog_buttons, [] if fits else render.heading(form.title))
    boxes = [element for element in content["body"] if element.get("isMultiline")]
    for box in boxes:  # Such a box has three lines, unless it has a height to stretch into.
        box["height"] = "stretch"
        content["minHeight"] = f"{max(480, 80 * len(content['body']) + 100 * len(boxes))}px"
    size = "large" if boxes else "medium"
    attachment = {"contentType": render.CARD_TYPE, "content": content}
    title = form.title if fits else "skillrelay"
    value = {"title": title, "width": size, "height": size, "card": attachment}
    return {"type": "continue", "value": value}


def draft(action: Action, values: Mapping[str, str], reason: str) -> Form:
    """What was typed into a form that was not taken, to copy or to send again."""
    fields = tuple(Input(name=name, required=False) for name in values if name)
    return Form("What you typed", action, fields, values, {"": reason}, "Send again")


def notice(words: str) -> Json:
    """The task that shows these words in place of a form."""
    return {"type": "message", "value": words}


def card(form: Form) -> Json:
    """The form in a card's place."""
    return _fitted(form, _card_buttons, render.heading(form.title))


def on_card(view: View, users: Mapping[str, str]) -> Json | None:
    """The card with its form in place of the button, for a chat in which nobody else can edit it.

    None if it has no such form, or no room for it.
    """
    if not (form := next((button.form for button in view.buttons), None)):
        return None
    # The fields' labels ask the question.
    body = tuple(_FILL_IN if isinstance(block, Markdown) else block for block in view.body)
    drawn = render.card(replace(view, body=body, buttons=()), users)
    names = [field.name for field in form.fields]
    submit, _ = _card_buttons(form, names)
    drawn["body"] += [*_body(form, names), {"type": "ActionSet", "actions": [submit]}]
    return drawn if render.size(drawn) <= _MAX_CARD else None


def _dialog_buttons(form: Form, fields: list[str]) -> list[Json]:
    data = {"action": form.action.encode(), "fields": fields}
    buttons = [{"type": "Action.Submit", "title": form.submit, "style": "positive", "data": data}]
    if form.cancel:
        cancel = {"title": "Cancel the run", "data": {"action": form.cancel.encode()}}
        buttons.append({"type": "Action.Submit", "associatedInputs": "none", **cancel})
    return buttons


def _card_buttons(form: Form, fields: list[str]) -> list[Json]:
    cancel = Button("Cancel", form.cancel or replace(form.action, verb=BACK))
    return [
        render.execute(Button(form.submit, form.action, "primary"), fields=fields),
        {**render.execute(cancel), "associatedInputs": "none"},
    ]


def _fitted(form: Form, buttons: Callable[[Form, list[str]], list[Json]], top: list[Json]) -> Json:
    """While the card is too big, the field with the longest value is left out, and keeps it."""
    shown = [field.name for field in form.fields]
    while True:
        actions = {"type": "ActionSet", "actions": buttons(form, shown)}
        drawn = render.adaptive([*top, *_body(form, shown), actions])
        longest = max(shown, key=lambda name: len(form.values.get(name, "")), default="")
        # A tick that is left out would reject its call.
        if isinstance(form, TickForm):
            return drawn
        if render.size(drawn) <= _MAX_CARD or not form.values.get(longest):
            return drawn
        shown.remove(longest)


def _body(form: Form, shown: list[str]) -> list[Json]:
    beside = () if isinstance(form, TickForm) else [field.name for field in form.fields]
    general = sorted(form.errors.keys() - beside)
    body = [line for name in general for line in _error(form.errors[name])]
    if isinstance(form, TickForm):
        return [*body, *text.lines([Span(ABOUT)]), *map(_toggle, form.ticks)]
    for field in form.fields:
        if field.name in shown:
            body += _field(field, form.values.get(field.name, ""))
        else:
            note = f"{field.name} is too long to edit here. {_KEPT}"
            body += text.lines([Span(note)], isSubtle=True)
        if error := form.errors.get(field.name):
            body += _error(error)
    return body


def _toggle(tick: Tick) -> Json:
    """A toggle's title is read as markup, so the arguments stand beside it."""
    title, _, about = tick.label.partition(": ")
    value = str(tick.is_on).lower()
    toggle = {"type": "Input.Toggle", "id": _INPUT + tick.name, "title": title, "value": value}
    columns = [
        {"type": "Column", "width": "80px", "items": [toggle]},
        {"type": "Column", "width": "stretch", "items": text.lines([Span(about)])},
    ]
    return {"type": "ColumnSet", "columns": columns}


def _error(message: str) -> list[Json]:
    return [formatted.band(text.lines([Span(message)]), "attention")]


def _field(field: Input, value: str) -> list[Json]:
    shown = control(field, value)
    # A label may be read as markup, so a prompt that could be taken for some goes above it.
    as_label = len(shown.label) <= _MAX_LABEL and not set(shown.label) & set("*_[{<\n")
    above = [] if as_label or shown.label == field.name else text.lines([Span(shown.label)])
    element: Json = {"id": _INPUT + field.name, "label": shown.label if as_label else field.name}
    if field.required:
        element |= {"isRequired": True, "errorMessage": "This needs a value."}
    if shown.kind in ("one", "several"):
        options = [{"title": title, "value": choice} for choice, title in shown.options.items()]
        if shown.kind == "several":
            element["isMultiSelect"] = True
        elif not field.required:  # Teams has no way to take a choice back.
            options.append({"title": "(none)", "value": _NONE})
        element |= {"type": "Input.ChoiceSet", "choices": options, "wrap": True}
        value = ",".join(shown.picked)
    elif shown.kind == "person":
        # The picker finds the name for an id. Any other value has to be one of its choices.
        value = platform_id(shown.value, "teams") or shown.value
        is_listed = not value or platform_id(value, "teams")
        choices = [] if is_listed else [{"title": shown.options[value], "value": value}]
        element |= {"type": "Input.ChoiceSet", "choices": choices, "choices.data": _PEOPLE}
    else:
        # Numbers too: Input.Number would round a long one, and cannot show a refused one again.
        element |= {"type": "Input.Text", "isMultiline": shown.kind == "lines"}
    hint = text.lines([Span(shown.hint)], isSubtle=True, size="Small") if shown.hint else []
    return [*above, {**element, "value": value} if value else element, *hint]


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
        case {"action": {"data": data}} | {"data": data}:
            pressed = Pressed.model_validate(data)
            return Action.decode(pressed.action), pressed.values
    raise ValueError("not a press of a button")
