"""A policy's `if`, which is CEL, judged on one exact call."""

from functools import cache
from typing import Any

from engine.approvals import condition_text
from engine.approvals.surprises import file_meant, of_another_kind, unforeseen, with_default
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


_values_read = cache(condition_text.values)


class Facts:
    """What conditions read of one call."""

    def __init__(self, call: Call, requester: Person, workspace: str = "") -> None:
        email = {"email": requester.trusted_email.lower()} if requester.trusted_email else {}
        file, self._is_linked = file_meant(call, workspace)
        self._arguments = call.arguments | {"filePath": file} if file else call.arguments
        self._schema, self._requester = call.tool.parameters, {"id": requester.id} | email
        self._values = {
            "tool": call.tool.name,
            "requester": self._requester,
            "params": self._arguments,
        }
        self._by_skill: dict[str, Any] = {}
        self._fault = unforeseen(call.arguments, call.tool.parameters)

    def holds(self, source: str, skill: str) -> bool:
        if fault := self._fault or of_another_kind(self._arguments, _compared(source)):
            raise Unjudgeable(shortened(fault, _REASON_CHARACTERS))
        if self._is_linked and "filePath" in source:
            raise Unjudgeable('"filePath" leads through a symbolic link')
        if skill not in self._by_skill:
            self._by_skill[skill] = _environment().Activation(self._values | {"skill": skill})
        answer = self._answer(source, self._by_skill[skill])
        filled, left = self._arguments, None
        for keys in _values_read(source):
            if (more := with_default(filled, keys, [self._schema], self._schema)) is not filled:
                filled, left = more, left or ".".join(keys)
        if left:
            values = self._values | {"skill": skill, "params": filled}
            if self._answer(source, _environment().Activation(values)) != answer:
                raise Unjudgeable(f'"{left}" has no value, and its default changes the answer')
        return answer

    def _answer(self, source: str, activation: Any) -> bool:
        try:
            value = compiled(source).eval(activation).value()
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
