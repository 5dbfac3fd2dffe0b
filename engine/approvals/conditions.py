"""A policy's `if`, which is CEL, judged on one exact call."""

from functools import cache
from typing import Any

from engine.approvals import condition_text
from engine.approvals.surprises import of_another_kind, unforeseen
from engine.limits import shortened
from engine.people import Person
from engine.tools.types import Call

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
        remedy = condition_text.remedy(source)
        raise ValueError(f"This is not a condition in CEL: {cause or error}. {remedy}") from None
    if expression.return_type().name() not in ("BOOL", "DYN"):
        raise ValueError("This gives neither true nor false. Compare it with something")
    return expression


@cache
def _compared(source: str) -> dict[tuple[str, ...], set[str]]:
    # One that asks for types has foreseen several.
    return {} if "type(" in source else condition_text.compared(source)


class Facts:
    """What conditions read of one call."""

    def __init__(self, call: Call, requester: Person) -> None:
        # Another organisation's directory could claim any address.
        email = (
            {"email": requester.email.lower()} if requester.email and not requester.outside else {}
        )
        self._arguments, self._requester = call.arguments, {"id": requester.id} | email
        self._values = {
            "tool": call.tool.name,
            "requester": self._requester,
            "params": call.arguments,
        }
        self._by_skill: dict[str, Any] = {}
        self._fault = unforeseen(call.arguments, call.tool.parameters)

    def holds(self, source: str, skill: str) -> bool:
        if fault := self._fault or of_another_kind(self._arguments, _compared(source)):
            raise Unjudgeable(shortened(fault, _REASON_CHARACTERS))
        if skill not in self._by_skill:
            self._by_skill[skill] = _environment().Activation(self._values | {"skill": skill})
        try:
            value = compiled(source).eval(self._by_skill[skill]).value()
        except RuntimeError as error:
            value = str(error)
        if isinstance(value, bool):
            return value
        said = str(value).removeprefix("UNKNOWN: ").removeprefix("NOT_FOUND: ")
        key = said.removeprefix("Key not found in map : ")
        if key == '"email"' and "requester" in source and "email" not in self._requester:
            raise Unjudgeable("the requester has no known e-mail address")
        what = "it gave" if key == said else "the call has no"
        raise Unjudgeable(f"{what} {shortened(key, _REASON_CHARACTERS)}")
