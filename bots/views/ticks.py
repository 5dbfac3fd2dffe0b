"""The form of Choose: a tick for each call on a card."""

from collections.abc import Mapping
from dataclasses import dataclass

from bots.views.blocks import Action, Form
from bots.views.call import visible
from engine.limits import shortened
from engine.machine.questions.model import Choice
from engine.skills.inputs import label_of
from engine.skills.model import Input

ABOUT = "Ticked calls get your approval. The others are rejected at once, and never sent."
#: Characters that are spelt out make a label longer, and a full card's must fit one form.
_LONGEST = 140


@dataclass(frozen=True)
class Tick:
    name: str
    label: str
    is_on: bool


@dataclass(frozen=True)
class TickForm(Form):
    """Each field is a tick, which is sent as "true". One that is left out is not ticked."""

    @property
    def ticks(self) -> list[Tick]:
        return [
            Tick(field.name, _label(field), self.values.get(field.name) == "true")
            for field in self.fields
        ]


def _label(field: Input) -> str:
    return shortened(visible(label_of(field)), _LONGEST)


def tick_form(
    title: str,
    action: Action,
    choice: Choice,
    typed: Mapping[str, str] | None,
    errors: Mapping[str, str] | None,
) -> TickForm:
    values = {field.name: "true" for field in choice.fields} if typed is None else typed
    return TickForm(title, action, tuple(choice.fields), values, errors or {}, "Approve ticked")
