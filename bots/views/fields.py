"""Which control a form's field gets, on any surface."""

import re
from dataclasses import dataclass
from typing import Literal

from engine.machine.questions.edits import as_typed
from engine.schemas.patterns import allows_lines
from engine.skills.inputs import as_shown, convert, label_of, limits_items, list_items
from engine.skills.model import Input

#: Nothing else tells a title from a paragraph, in a skill's inputs or a tool's arguments.
_ONE_LINE_NAME = re.compile(
    r"(^|[_-]|(?<=[a-z])(?=[A-Z]))(?i:title|subject|name|path|url|email|id)$"
)
_LIST_HINT = "Separate the items with commas or line breaks."


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    #: A box of one line or of several, or options of which one or several are picked, or
    #: the surface's way to pick a person, or one checkbox.
    kind: Literal["line", "lines", "one", "several", "person", "tick"]
    required: bool
    #: The text that it starts with. Several options are sent back with commas between them.
    value: str
    #: Each option's label, by the text that it stands for.
    options: dict[str, str]
    #: The options that start picked.
    picked: list[str]
    #: How to write the value, for a box.
    hint: str | None


def control(field: Input, value: str, *, can_pick: bool = True) -> Control:
    """`can_pick` is False where the options do not fit a menu, so that they have to be typed."""
    if field.type == "person":
        named = str(convert(field, value))
        known = {named: as_shown(field, value)} if named else {}
        label = label_of(field)
        return Control(field.name, label, "person", field.required, named, known, [*known], None)
    options = {choice: choice for choice in field.enum or ()}
    if field.type == "boolean":
        options = {"true": "Yes", "false": "No"}
    is_list = limits_items(field) or (field.type == "array" and not options)
    picked = [each for each in (list_items(value) if is_list else [value]) if each in options]
    kind: Literal["line", "lines", "one", "several"] = "several" if is_list else "one"
    hints = []
    if not (options and can_pick):
        kind = "lines" if "\n" in value or _takes_lines(field) else "line"
        hints += [f"Choices: {', '.join(options)}."] if options else []
        hints += [_LIST_HINT] if is_list else []
    hint = " ".join(hints) or None
    return Control(field.name, label_of(field), kind, field.required, value, options, picked, hint)


def default_text(field: Input) -> str:
    """The text that is read back as the field's default."""
    value = field.default
    spellings = [choice for choice in field.enum or () if convert(field, choice) == value]
    if spellings and field.type != "boolean":
        return spellings[0]
    if isinstance(value, list | tuple):
        joined = ", ".join(map(str, value))
        return joined if list_items(joined) == list(value) else as_typed(value)
    return as_typed(value)


def _takes_lines(field: Input) -> bool:
    if field.type != "string" or field.enum:
        return field.type in ("array", "object")
    if field.pattern and not allows_lines(field.pattern):
        return False
    return not _ONE_LINE_NAME.search(field.name)
