"""A policy's `if`, which is CEL, judged on one exact call."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from engine.limits import shortened
from engine.people import Person
from engine.tools.types import Call

_BRANCHES = ("allOf", "anyOf", "oneOf")
_REASON_CHARACTERS = 200


class Unjudgeable(Exception):
    """Why a condition gave neither true nor false."""


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]

    kind = cel.Type
    variables = {
        "params": kind.Map(kind.STRING, kind.DYN),
        "tool": kind.STRING,
        "skill": kind.STRING,
        "requester": kind.Map(kind.STRING, kind.STRING),
    }
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


@cache
def compiled(source: str) -> Any:
    """Raises ValueError, with the cause."""
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rpartition("<input>:")[2].partition(": ")[2]
        raise ValueError(f"This is not a condition in CEL: {cause or error}") from None
    if expression.return_type().name() not in ("BOOL", "DYN"):
        raise ValueError("This gives neither true nor false. Compare it with something")
    return expression


class Facts:
    """What conditions read of one call."""

    def __init__(self, call: Call, skill: str, requester: Person) -> None:
        # Another organisation's directory could claim any address.
        email = (
            {"email": requester.email.lower()} if requester.email and not requester.outside else {}
        )
        values = {"tool": call.tool.name, "skill": skill, "requester": {"id": requester.id} | email}
        self._activation = _environment().Activation(values | {"params": call.arguments})
        self._fault = next(_unforeseen(call.arguments, [call.tool.parameters], ""), None)

    def holds(self, source: str) -> bool:
        if self._fault:
            raise Unjudgeable(shortened(self._fault, _REASON_CHARACTERS))
        try:
            value = compiled(source).eval(self._activation).value()
        except RuntimeError as error:
            value = str(error)
        if isinstance(value, bool):
            return value
        said = str(value).removeprefix("UNKNOWN: ").removeprefix("NOT_FOUND: ")
        raise Unjudgeable(f"it gave {shortened(said, _REASON_CHARACTERS)}")


def _unforeseen(value: Any, schemas: Sequence[Any], path: str) -> Iterator[str]:
    """What in the arguments no condition can have been written for."""
    shapes = [each for schema in schemas for each in _branches(schema)]
    if isinstance(value, str) and "\0" in value:
        # CEL would read only what comes before it.
        yield f'"{path}" holds a NUL character'
    elif isinstance(value, list):
        for item in value:
            yield from _unforeseen(item, [shape.get("items") for shape in shapes], path)
    elif isinstance(value, dict):
        declared = [shape["properties"] for shape in shapes if "properties" in shape]
        for name, inner in value.items():
            own, at = (
                [each[name] for each in declared if name in each],
                f"{path}.{name}".lstrip("."),
            )
            # An argument that declares no keys at all is free data.
            if "\0" in name or (not own and (any(declared) or not path)):
                yield f'the tool does not declare the argument "{at}"'
            yield from _unforeseen(inner, own, at)


def _branches(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for key in _BRANCHES:
            for branch in schema.get(key, ()):
                yield from _branches(branch)
