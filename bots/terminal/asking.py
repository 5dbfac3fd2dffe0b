"""Getting an answer to a question: from `--choose`, or else from the keyboard."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Sequence

from rich.console import Console

from bots.terminal.drawing import literal
from bots.terminal.editing import edit_value
from bots.terminal.keyboard import has_keyboard, read_exact_line, read_line
from bots.terminal.options import listing, pick, pick_numbers
from bots.views.blocks import Form
from bots.views.fields import control
from bots.views.ticks import Tick, TickForm
from engine.machine.questions.model import Question
from engine.refusal import InvalidValues, Refused
from engine.skills.inputs import limits_items, list_items, read_form
from engine.skills.model import Input
from engine.suggest import suggest_or_list

CANCEL = "cancel"
_HOW_TO_CHOOSE = f'Type an option\'s number or its whole label, or "{CANCEL}".'
_CLEAR, _FENCE = "-", '"""'
_HOW_TO_ADD_LINES = f"For several lines, put {_FENCE} on a line before and after them."
_HOW_TO_TICK = "Type the numbers to approve, such as 1 3-5, or all, or none. The rest are rejected."
_TYPE_HINTS = {
    "number": "a number",
    "boolean": "yes or no",
    "array": "comma-separated",
    "object": "JSON",
    "person": "a name from people, or an e-mail address",
}


class NoAnswer(Exception):
    """Nobody is here to answer, so the run stays waiting."""


class Cancel(Exception):
    """The person wants the run cancelled."""


class Asker:
    """A `--choose` that does not fit raises Refused; a person is simply asked again."""

    def __init__(self, console: Console, chosen: Iterable[str]) -> None:
        self._console = console
        self.unused = deque(chosen)

    def choice(self, question: Question) -> int:
        if len(question.choices) == 1 and question.choices[0].fields:
            return 0
        labels = [choice.label for choice in question.choices]
        self._console.print(listing(labels))
        if self.unused:
            typed = self._take()
            if (picked := _pick_or_cancel(labels, typed)) is None:
                options = ", ".join(f'"{label}"' for label in labels)
                raise Refused(f'--choose "{typed}" matches no option. Use one of: {options}.')
            return picked
        default = _preselected(question)
        prompt = "Choose" if default is None else f"Choose [{labels[default]}]"
        while True:
            typed = self._read(prompt)
            picked = default if not typed else _pick_or_cancel(labels, typed)
            if picked is not None:
                return picked
            self._hint(_HOW_TO_CHOOSE)

    def values(self, form: Form, question: Question) -> dict[str, str]:
        """The fields' texts, as `Form` describes them."""
        if isinstance(form, TickForm):
            return self._ticks(form.ticks)
        exact = question.kind == "approval"
        if self.unused:
            if len(form.fields) == 1:
                self._describe(form.fields[0], question.text)
            kept = form.values if exact else {}
            given = _chosen_values(form.fields, self._take())
            return {**kept, **given}
        ask = self._edited if exact else self._field
        return {field.name: ask(form, field, question.text) for field in form.fields}

    def _ticks(self, ticks: Sequence[Tick]) -> dict[str, str]:
        """Enter alone decides nothing."""
        for tick in ticks:
            self._console.print(literal(f"  {tick.label}"))
        self._console.print(literal(_HOW_TO_TICK, "dim"))
        while True:
            is_scripted = bool(self.unused)
            typed = self._take() if is_scripted else self._read("Approve")
            if typed.strip().casefold() == CANCEL:
                raise Cancel
            if (numbers := pick_numbers(len(ticks), typed)) is not None:
                return {tick.name: str(n in numbers).lower() for n, tick in enumerate(ticks, 1)}
            remedy = f"The calls are 1 to {len(ticks)}. {_HOW_TO_TICK}"
            if is_scripted:
                raise Refused(f'--choose "{typed}" does not say which calls. {remedy}')
            self._hint(remedy)

    def confirms(self, submit: str) -> bool:
        """Stands for a form's button, so that keeping every value with Enter approves nothing."""
        labels = [submit, "Back"]
        self._console.print(listing(labels))
        while (picked := _pick_or_cancel(labels, self._read("Choose"))) is None:
            self._hint(_HOW_TO_CHOOSE)
        return picked == 0

    def _edited(self, form: Form, field: Input, asked: str) -> str:
        """The gate judges it, against the tool's schema."""
        if not has_keyboard():
            raise NoAnswer
        if (field.prompt or field.description) != field.name or field.enum:
            self._describe(field, asked)
        value = form.values.get(field.name, "")
        try:
            typed = edit_value(self._console, field.name, value)
        except EOFError:
            raise NoAnswer from None
        self._console.print()
        return value if typed == value else _spelt_out(field, typed)

    def _field(self, form: Form, field: Input, asked: str) -> str:
        self._describe(field, asked)
        default = form.values.get(field.name, "")
        optional = f"optional, {_CLEAR} for none" if default else "optional"
        hints = [_TYPE_HINTS.get(field.type), None if field.required else optional]
        takes_lines = control(field, default).kind == "lines"
        if takes_lines:
            self._console.print(literal(_HOW_TO_ADD_LINES, "dim"))
        hint = ", ".join(filter(None, hints))
        prompt = field.name + (hint and f" ({hint})") + (default and f" [{default}]")
        while True:
            typed = self._read(prompt)
            if typed.casefold() == CANCEL and pick(field.enum or (), typed) is None:
                raise Cancel
            value = _spelt_out(field, typed) if typed else default
            if takes_lines and typed == _FENCE:
                value = self._lines()
            elif typed == _CLEAR and default and not field.required:
                value = ""
            if value and field.type == "person":
                return value  # It is looked up when the form is sent.
            try:
                read_form([field], {field.name: value})
            except InvalidValues as refused:
                self._hint(refused.errors[field.name])
            else:
                return value

    def _lines(self) -> str:
        try:
            return "\n".join(iter(lambda: read_exact_line(self._console, ""), _FENCE))
        except EOFError:
            raise NoAnswer from None

    def _describe(self, field: Input, asked: str) -> None:
        title = field.prompt or field.description
        if title and title != asked:
            self._console.print(literal(title.strip()))
        if field.enum:
            self._console.print(listing(field.enum))

    def _take(self) -> str:
        typed = self.unused.popleft()
        self._console.print(literal(f"› {typed}\n", "green"))
        return typed

    def _read(self, prompt: str) -> str:
        if not has_keyboard():
            raise NoAnswer
        try:
            typed = read_line(self._console, f"{prompt} › ")
        except EOFError:
            raise NoAnswer from None
        self._console.print()
        return typed

    def _hint(self, text: str) -> None:
        self._console.print(literal(text, "yellow"))


def _pick_or_cancel(labels: Sequence[str], typed: str) -> int | None:
    picked = pick(labels, typed)
    if picked is None and typed.strip().casefold() == CANCEL:
        raise Cancel
    return picked


def _preselected(question: Question) -> int | None:
    """An input's default. A confirmation has none: Enter alone must decide nothing."""
    if question.kind != "inputs":
        return None
    tones = [choice.tone for choice in question.choices]
    return tones.index("primary") if "primary" in tones else None


def _spelt_out(field: Input, typed: str) -> str:
    options = field.enum or ()
    picked = pick(options, typed)
    if picked is None and limits_items(field) and not typed.startswith("["):
        picks = ((item, pick(options, item)) for item in list_items(typed))
        return ", ".join(item if at is None else options[at] for item, at in picks)
    return typed if picked is None else options[picked]


def _chosen_values(fields: Sequence[Input], typed: str) -> dict[str, str]:
    """The fields that one `--choose` gives. A lone value needs no quotes, and is taken exactly."""
    name, equals, rest = typed.partition("=")
    named = next((field for field in fields if equals and field.name == name), None)
    alone = len(fields) == 1
    if alone and not named:
        return {fields[0].name: _spelt_out(fields[0], typed)}
    if named and not rest.startswith(("'", '"')) and (alone or not re.search(r"\s[\w-]+=", rest)):
        return {name: rest}
    example = " ".join(f"{field.name}=…" for field in fields)
    remedy = Refused(f"Name each field, and quote a value with spaces: --choose '{example}'")
    try:
        pairs = [word.partition("=") for word in shlex.split(typed)]
    except ValueError:
        raise remedy from None
    if not all(equals for _, equals, _ in pairs):
        raise remedy
    names = [field.name for field in fields]
    for name, _, _ in pairs:
        if name not in names:
            raise Refused(f'This form has no field "{name}".{suggest_or_list(name, names)}')
    return {name: value for name, _, value in pairs}
