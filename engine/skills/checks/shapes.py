"""The fields of the values whose shape is fixed: a person, and the output of an ask."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.skills.model import Input, Step
from engine.suggest import suggest_or_list

_ENDS = ("first", "last")


class _Object(NamedTuple):
    called: str
    #: None stands for a value of any shape.
    fields: dict[str, "_Shape"]


class _List(NamedTuple):
    called: str
    item: "_Shape"


_Shape = _Object | _List | None
_PERSON = _Object("A person", dict.fromkeys(("id", "name", "email")))


def input_fault(item: Input, path: Sequence[Any]) -> str | None:
    """Why the input cannot have this path below it."""
    return _fault(_of_input(item), path)


def output_fault(step: Step, path: Sequence[Any]) -> str | None:
    """Why the step's output cannot have this path below it."""
    if step.type != "ask":
        return None
    one = _of_ask(step)
    return _fault(one if step.for_each is None else _List(step.output or "", one), path)


def _of_input(item: Input) -> _Shape:
    return _PERSON if item.type == "person" else None


def _of_ask(step: Step) -> _Shape:
    form = _Object(f'The form of "{step.id}"', {item.name: _of_input(item) for item in step.fields})
    answer = _Object("An answer", {"by": _PERSON, "fields": form, "selectedOption": None})
    counts = _Object(f'The poll "{step.id}"', dict.fromkeys(o.label for o in step.options))
    return _Object(
        "The output of an ask",
        {
            "answers": _List("answers", answer),
            "missing": _List("missing", _PERSON),
            "counts": counts,
        },
    )


def _fault(shape: _Shape, path: Sequence[Any]) -> str | None:
    if shape is None or not path:
        return None
    key, *rest = path
    if isinstance(shape, _List):
        if isinstance(key, int) or key in _ENDS:
            return _fault(shape.item, rest)
        remedy = f'Loop over it, or write {shape.called} | map: "{key}".'
        return None if key == "size" else f'"{shape.called}" is a list, with no "{key}". {remedy}'
    if key in shape.fields:
        return _fault(shape.fields[key], rest)
    # A loop over an object reads it by position.
    if not isinstance(key, str) or key == "size":
        return None
    return f'{shape.called} has no "{key}".{suggest_or_list(key, shape.fields)}'
