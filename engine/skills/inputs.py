"""A run's input values: converting typed text, validating, defaults, and what to ask for."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from engine.limits import shortened
from engine.people import Person
from engine.refusal import InvalidValues, Refused
from engine.schemas.fitting import Misfit, fit
from engine.schemas.patterns import compile_pattern
from engine.skills import person_values
from engine.skills.model import Input
from engine.suggest import suggest, suggest_or_list
from engine.templates.values import number_text

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_RADIX = re.compile(r"0(x[0-9a-f]{1,200}|o[0-7]{1,200}|b[01]{1,200})", re.IGNORECASE)
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "number": ((int, float), "a number, such as 1200 or 2.5"),
    "boolean": ((bool,), "yes or no"),
    "array": ((list,), "a list"),
    "object": ((dict,), 'a JSON object, such as {"key": "value"}'),
    "person": ((str, Person), person_values.WANTED),
}
#: An error stands beside its field, and does not repeat a longer label.
_LONGEST_LABEL = 60
#: Chat clients curl the quotes of JSON as it is typed.
STRAIGHT_QUOTES = str.maketrans("“”„", '"""')


def prepare(
    inputs: Sequence[Input], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Input]]:
    """The values known so far, and the inputs to ask for.

    A person stays text, to be looked up, unless a directory's `Person` is given.
    """
    for name in given:
        declared(inputs, name)
    values: dict[str, Any] = {}
    to_ask: list[Input] = []
    for item in inputs:
        value = convert(item, given.get(item.name))
        if not _is_empty(value):
            if reason := fault(item, value):
                raise Refused(f'The input "{item.name}" {reason}')
            values[item.name] = (
                person_values.value_of(value) if isinstance(value, Person) else value
            )
        elif value == "" and item.type == "string" and not item.required and not item.enum:
            # `note=` is the only way to switch off an optional text's default.
            values[item.name] = ""
        else:
            default = _default(item)
            missing = item.required and _is_empty(default)
            if not missing:
                values[item.name] = default
            if missing or item.prompt:
                to_ask.append(item)
    return values, to_ask


def read_form(inputs: Sequence[Input], typed: Mapping[str, str]) -> dict[str, Any]:
    """The values of a filled-in form. Every refused field is reported at once.

    A field that is left out has its default. An optional one that was cleared does not.
    A person's field must hold what `person_values.written` gives.
    """
    values: dict[str, Any] = {}
    errors: dict[str, str] = {}
    for item in inputs:
        text = (typed.get(item.name) or "").strip()
        if item.type == "array" and not list_items(text):
            text = ""
        values[item.name] = value = _in_form(item, text, item.name in typed)
        label = label_of(item)
        subject = f'"{label}"' if len(label) <= _LONGEST_LABEL and "\n" not in label else "This"
        if text and (reason := fault(item, value)):
            errors[item.name] = f"{subject} {reason}"
        elif item.required and _is_empty(value):
            errors[item.name] = f"{subject} needs a value."
        elif item.type == "person" and value:
            values[item.name] = person_values.read(text)
            if not values[item.name]:
                errors[item.name] = f"{subject} {not_found(value)}"
    if errors:
        raise InvalidValues(errors)
    return values


def _in_form(item: Input, text: str, is_sent: bool) -> Any:
    if text:
        return _from_form(item, text)
    default = _default(item)
    return _cleared(item) if is_sent and not item.required and default is not None else default


def people_in_form(inputs: Sequence[Input], typed: Mapping[str, str]) -> dict[str, Any]:
    """Whom each person's field names, by what was sent or by its default."""
    return {
        item.name: _in_form(item, (typed.get(item.name) or "").strip(), item.name in typed)
        for item in inputs
        if item.type == "person"
    }


def as_shown(item: Input, text: str) -> str:
    """A form's text, with a person by their name."""
    person = person_values.read(text) if item.type == "person" else None
    return str(person["name"]) if person else text


def not_found(reference: str) -> str:
    return f'must be {person_values.WANTED}. "{shortened(reference, 80)}" is not.'


def label_of(item: Input) -> str:
    return (item.prompt or item.description or "").strip() or item.name


def list_items(text: str) -> list[str]:
    return [item for part in re.split(r"[,\r\n]", text) if (item := part.strip())]


def limits_items(item: Input) -> bool:
    """Whether it is a list whose `enum` names items. An `enum` can also name whole lists."""
    is_item = (list_items(each) == [each] and each[0] != "[" for each in item.enum or ())
    return item.type == "array" and bool(item.enum) and all(is_item)


def declared(inputs: Sequence[Input], name: str) -> Input:
    for item in inputs:
        if item.name == name:
            return item
    hint = suggest_or_list(name, (item.name for item in inputs)) or " It takes none."
    raise Refused(f'This skill has no input "{name}".{hint}')


def convert(item: Input, value: Any) -> Any:
    """The value as the input's type and schema want it, if nothing is lost on the way.

    What does not convert is returned as it is, for `fault` to name.
    """
    if item.type == "person":
        return person_values.reference(value)
    value = _from_text(item, value) if isinstance(value, str) else _as_text(item, value)
    if item.json_schema is not None and not _is_empty(value):
        with suppress(Misfit):
            return _fitted(item.name, value, item.json_schema)
    return value


def _as_text(item: Input, value: Any) -> Any:
    if item.type != "string" or not isinstance(value, int | float):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, int) or math.isfinite(value) else value


def _from_text(item: Input, value: str) -> Any:
    text = value.strip()
    if item.type == "string":
        return value
    if not text:
        return ""
    if item.type == "boolean":
        return _BOOLEANS.get(text.lower(), value)
    if item.type == "number":
        return _number(text)
    if (parsed := _from_json(item, text)) is not None:
        return parsed
    return [part.strip() for part in text.split(",")] if item.type == "array" else value


def _from_json(item: Input, text: str) -> Any:
    if text[0] in "[{":
        for spelling in (text, text.translate(STRAIGHT_QUOTES)):
            with suppress(Misfit):
                return _fitted(item.name, spelling, {"type": item.type})
    return None


def _from_form(item: Input, text: str) -> Any:
    """Unlike an argument, a list in a box may have an item a line, and has no empty ones."""
    is_plain_list = item.type == "array" and _from_json(item, text) is None
    return convert(item, list_items(text) if is_plain_list else text)


def _fitted(name: str, value: Any, schema: dict[str, Any]) -> Any:
    # With an id of its own, the schema's "#/…" references still mean its own parts.
    outer = {"properties": {name: {"$id": "urn:skillrelay:input", **schema}}}
    draft = {key: schema[key] for key in {"$schema"} & schema.keys()}
    return fit({name: value}, outer | draft)[name]


def fault(item: Input, value: Any) -> str | None:
    """Why the input cannot take this value, as the rest of a sentence about the input."""
    types, wanted = _TYPES[item.type]
    if type(value) not in types or (isinstance(value, float) and not math.isfinite(value)):
        return f"must be {wanted}."
    # The choice is converted too, so that picking "1.50" or "yes" from a list is never refused.
    if item.enum and value not in (choices := [convert(item, choice) for choice in item.enum]):
        listed = ", ".join(item.enum)
        if not limits_items(item):
            return f"must be one of: {listed}.{suggest(str(value), item.enum)}"
        if strays := [each for each in value if [each] not in choices]:
            return f"can hold only: {listed}.{suggest(str(strays[0]), item.enum)}"
    if item.pattern and isinstance(value, str):
        try:
            if not compile_pattern(item.pattern).matches(value):
                return f"must match the pattern {item.pattern}"
        except TimeoutError:
            return "took too long to match its pattern. Shorten it, or have the pattern simplified."
    if item.json_schema is not None or item.type == "object":
        try:
            _fitted(item.name, value, item.json_schema or {})
        except Misfit as misfit:
            return f"does not fit its schema. {misfit}"
    return None


def _default(item: Input) -> Any:
    """The default, unless the input's own pattern refuses it."""
    usable = _is_empty(item.default) or not fault(item, convert(item, item.default))
    if usable and item.type == "person":
        return convert(item, item.default) or None
    return item.default if usable else None


def _cleared(item: Input) -> Any:
    if item.type == "array":
        return []
    return "" if item.type == "string" and not item.enum else None


def _is_empty(value: Any) -> bool:
    return value is None or value == ""


def _number(text: str) -> int | float | str:
    """JavaScript's spellings, but whole numbers stay exact and infinity is no number."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _RADIX.fullmatch(text):
        return int(text, 0)
    if not _DECIMAL.fullmatch(text) or not math.isfinite(number := float(text)):
        return text
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
