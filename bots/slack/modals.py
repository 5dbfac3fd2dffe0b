"""Forms as Slack modals. An input block's id is its field's name.

A value too long for one input is spread over several, NAME:02 and on, and joined when it returns.
"""

from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from bots.slack import render
from bots.slack.richtext import MAX_TEXT, Json
from bots.views.blocks import Action, Form, View
from bots.views.fields import Control, control
from bots.views.ticks import ABOUT, Tick, TickForm
from engine.machine.naming import platform_id
from engine.people import Place
from engine.skills.inputs import list_items
from engine.skills.model import Input

CALLBACK_ID = "form"
_MAX_TITLE = 24
_MAX_PROMPT = 2000
_MAX_CHOICES = 100
_MAX_CHOICE_VALUE = 150
_MAX_CHECKBOXES = 10
_MAX_BLOCKS = 100
_MAX_EXTRA_INPUTS = 20
#: Less than an input holds, so that there is room to add to each part.
_PART = 2000

# An input's action id says how it is read: as the value, as one that replaces a value too long
# to show, or as a further part, with what joins it to the part before.
_VALUE, _INSTEAD = "value", "instead"
#: Or as checkboxes, each of which is a field.
_TICKS = "ticks"
_JOINTS = {"next_line": "\n", "same_line": ""}


class Origin(BaseModel):
    """Kept in the modal, because a submission names neither its button nor its channel."""

    action: Action
    place: Place
    #: As in a `Request`.
    message: str | None = None
    #: Whether it was opened from the Home tab.
    home: bool = False


def modal(form: Form, origin: Origin) -> Json:
    blocks = render.literal(form.title) if len(form.title) > _MAX_TITLE else []
    blocks += _checkboxes(form.ticks) if isinstance(form, TickForm) else _fields(form)
    return {
        "type": "modal",
        "callback_id": CALLBACK_ID,
        "private_metadata": origin.model_dump_json(),
        "title": render.label(form.title, _MAX_TITLE),
        "submit": render.label(form.submit, _MAX_TITLE),
        "close": render.label("Not now", _MAX_TITLE),
        "blocks": blocks,
    }


def read(inputs: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Each field's text, from each input's action id and text, by block id."""
    values = {
        name: text
        for name, (action, text) in inputs.items()
        if action not in (*_JOINTS, _TICKS) and (text or action != _INSTEAD)
    }
    for action, text in inputs.values():
        values |= dict.fromkeys(list_items(text), "true") if action == _TICKS else {}
    further = (block for block, (action, _) in inputs.items() if action in _JOINTS)
    for block in sorted(further):
        name, (action, text) = block.rpartition(":")[0], inputs[block]
        if text:
            values[name] = values[name] + _JOINTS[action] + text if values.get(name) else text
    return values


def notice(view: View) -> Json:
    """What takes the place of a form that can no longer be submitted."""
    return {
        "type": "modal",
        "title": render.label("skillrelay", _MAX_TITLE),
        "close": render.label("Close", _MAX_TITLE),
        "blocks": render.message(view)["blocks"],
    }


def _fields(form: Form) -> list[Json]:
    blocks = []
    # The title takes a block, and each field two.
    spare = min(_MAX_EXTRA_INPUTS, _MAX_BLOCKS - 1 - 2 * len(form.fields))
    for field in form.fields:
        parts = list(_parts(form.values.get(field.name, "")))
        if len(parts) > 1 + max(spare, 0):
            parts = [(_INSTEAD, "")]
        spare -= len(parts) - 1
        blocks += _field(field, parts)
    return blocks


def _checkboxes(ticks: list[Tick]) -> list[Json]:
    blocks = render.literal(ABOUT)
    for start in range(0, len(ticks), _MAX_CHECKBOXES):
        group = ticks[start : start + _MAX_CHECKBOXES]
        element = {"type": "checkboxes", "action_id": _TICKS, "options": [*map(_checkbox, group)]}
        if ticked := [_checkbox(tick) for tick in group if tick.is_on]:
            element["initial_options"] = ticked
        which = f"Calls {start + 1} to {start + len(group)}" if group[1:] else f"Call {start + 1}"
        label = render.label(f"{which} of {len(ticks)}", _MAX_PROMPT)
        block = {"type": "input", "block_id": f"{_TICKS}{start}", "label": label, "optional": True}
        blocks.append({**block, "element": element})
    return blocks


def _checkbox(tick: Tick) -> Json:
    """What does not fit its label goes on in the line below."""
    first, rest = tick.label, ""
    if len(first) > render.MAX_LABEL:
        comma = first.rfind(", ", 0, render.MAX_LABEL + 1) + 1
        end = comma if comma and len(first) - comma <= render.MAX_LABEL else render.MAX_LABEL
        first, rest = first[:end], first[end:].strip()
    option = {"text": render.label(first, render.MAX_LABEL), "value": tick.name}
    return {**option, "description": render.label(rest, render.MAX_LABEL)} if rest else option


def _parts(value: str) -> Iterator[tuple[str, str]]:
    """The action id and the text of each input that the value needs."""
    action, start = _VALUE, 0
    while len(value) > MAX_TEXT and len(value) - start > _PART:
        # No part is empty, because an empty one counts as deleted.
        end = value.rfind("\n", start + 1, start + _PART)
        if end < 0:
            yield action, value[start : start + _PART]
            action, start = "same_line", start + _PART
        else:
            yield action, value[start:end]
            action, start = "next_line", end + 1
    yield action, value[start:]


def _field(field: Input, parts: list[tuple[str, str]]) -> list[Json]:
    """The field's inputs, after whatever is too long for them to show."""
    (action, value), *further = parts
    choices = field.enum or ()
    fit = len(choices) <= _MAX_CHOICES and all(0 < len(c) <= _MAX_CHOICE_VALUE for c in choices)
    shown = control(field, value, can_pick=fit)
    prompt, hint, optional = shown.label, shown.hint, not field.required
    above = [prompt] if len(prompt) > _MAX_PROMPT else []
    if shown.kind in ("one", "several"):
        element, further = _select(shown), []
        numbered = enumerate(shown.options.values(), 1)
        above += [f"({n}) {text}" for n, text in numbered if len(text) > render.MAX_LABEL]
    elif shown.kind == "person":
        element, further = {"type": "users_select"}, []
        if user := platform_id(shown.value, render.SURFACE):
            element["initial_user"] = user
        elif shown.value:  # Only an id can start picked.
            hint = f"Leave it empty for {shown.options[shown.value]}."
            action, optional = _INSTEAD, True
    else:
        element = {"type": "plain_text_input", "multiline": shown.kind == "lines"}
        if choices and hint:  # They may not fit a hint.
            above, hint = [*above, hint], None
        if action == _INSTEAD:
            hint = "This is too long to show. Leave it empty to keep it, or type a replacement."
        elif further:
            hint = f"This is part 1 of {len(parts)}. The parts are joined again."
        optional = optional or action == _INSTEAD or bool(further)
        if value:
            element["initial_value"] = value

    block = {
        "type": "input",
        "block_id": field.name,
        "label": render.label(field.name if len(prompt) > _MAX_PROMPT else prompt, _MAX_PROMPT),
        "optional": optional,
        "element": {**element, "action_id": action},
    }
    if hint:
        block["hint"] = render.label(hint, _MAX_PROMPT)
    more = (
        {
            "type": "input",
            "block_id": f"{field.name}:{number:02}",
            "label": render.label(f"{field.name}, part {number} of {len(parts)}", _MAX_PROMPT),
            "optional": True,
            "element": {**element, "multiline": True, "action_id": joint, "initial_value": text},
        }
        for number, (joint, text) in enumerate(further, 2)
    )
    return [*render.literal("\n".join(above)), block, *more]


def _select(shown: Control) -> Json:
    options = {
        value: {
            "text": render.label(render.numbered_label(text, n), render.MAX_LABEL),
            "value": value,
        }
        for n, (value, text) in enumerate(shown.options.items(), 1)
    }
    select: Json = {"type": "static_select", "options": list(options.values())}
    picked = [options[value] for value in shown.picked]
    if shown.kind == "several":
        initial = {"initial_options": picked} if picked else {}
        return {**select, "type": "multi_static_select", **initial}
    return {**select, "initial_option": picked[0]} if picked else select
