"""An entry of `hooks`: which skill a sender's request starts, with what, and where."""

import base64
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.approvals.policies import Token
from engine.refusal import Refused
from engine.skills.terms import Principals
from engine.suggest import suggest_or_list
from engine.templates import (
    TemplateError,
    Variable,
    condition_variables,
    fill,
    holds,
    variables,
)
from engine.yaml_reader import Fault, KeyPath

#: A hook's id as a requester is this and its name, which keeps it apart from a token of that name.
PREFIX = "hook:"

#: By `verify`: the header that has the signature.
SIGNATURES = {
    "github": "x-hub-signature-256",
    "pagerduty": "x-pagerduty-signature",
    "standard": "webhook-signature",
}

_SCOPE = ("body", "headers")
#: Whoever reads a signature can send its request again.
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", *SIGNATURES.values())
_SHORTEST_SECRET = 16


class Hook(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    secret: str = Field(min_length=_SHORTEST_SECRET, repr=False)
    verify: Literal["bearer", "github", "pagerduty", "standard"] = "bearer"
    skill: str = Field(pattern=r"^[^#*]+$")
    when: str | None = Field(default=None, min_length=1)
    inputs: dict[str, Any] = {}
    to: str
    approvers: Principals | None = None
    starts_per_minute: int = Field(default=600, gt=0)

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        try:
            is_sound = len(self.key) >= _SHORTEST_SECRET
        except ValueError:
            is_sound = False
        if not is_sound:
            raise ValueError(
                'With "verify: standard", the secret is whsec_ and then 16 bytes or more in '
                "base64. Copy it whole from the sender"
            )
        return self

    @cached_property
    def key(self) -> bytes:
        if self.verify != "standard":
            return self.secret.encode()
        text = self.secret.removeprefix("whsec_").rstrip("=")
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)

    @cached_property
    def token(self) -> Token:
        """What the rules take it for. It is never among those that open the API."""
        skills = (self.skill.partition("@")[0],)
        return Token(token=self.secret, skills=skills, approvers=self.approvers, to=self.to)

    def secrets(self) -> list[str]:
        return [self.secret, self.secret.removeprefix("whsec_").rstrip("=")]

    def inputs_for(self, body: Any, headers: Mapping[str, str]) -> dict[str, Any] | None:
        """None if `when` is false. The names of `headers` are in lower case."""
        readable = {name: text for name, text in headers.items() if name not in _CREDENTIALS}
        scope = {"body": body, "headers": readable}
        if self.when and not holds(self.when, scope):
            return None
        filled = {}
        for name, value in self.inputs.items():
            try:
                filled[name] = fill(value, scope)
            except TemplateError as error:
                raise Refused(f'The input "{name}" could not be filled in. {error}') from None
        return filled

    def faults(self, at: KeyPath) -> Iterator[Fault]:
        """A `when` that reads what is never there would pass over every request in silence."""
        if self.when:
            yield from _unfit((*at, "when"), self.when, condition_variables)
        yield from _unfit((*at, "inputs"), self.inputs, variables)


def _unfit(at: KeyPath, value: Any, reads: Callable[[str], list[Variable]]) -> Iterator[Fault]:
    for path, text in _texts(at, value):
        try:
            faults = [_unreadable(*read.path) for read in reads(text)]
        except TemplateError as error:
            faults = [str(error)]
        yield from ((path, fault) for fault in faults if fault)


def _unreadable(root: object, name: object = None, *_: object) -> str | None:
    if root not in _SCOPE:
        return f'A hook cannot read "{root}".{suggest_or_list(str(root), _SCOPE)}'
    if root != "headers" or not isinstance(name, str):
        return None
    if name.lower() in _CREDENTIALS:
        return f'A hook cannot read the header "{name}", which holds a credential.'
    return None if name == name.lower() else f'Write the header in lower case: "{name.lower()}".'


def _texts(at: KeyPath, value: Any) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts((*at, key), inner)
