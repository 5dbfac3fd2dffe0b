"""Principals that a read-only tool works out for the requester."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from engine.approvals.roster import Roster
from engine.limits import shortened
from engine.mentions import principals_in
from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER
from engine.templates import TemplateError, fill

_MOST = 100


class NobodyFound(Exception):
    """Why a lookup gave no approver."""


class Lookup(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    tool: str = Field(min_length=1)
    params: dict[str, Any] = {}
    value: str = Field(min_length=1)

    def arguments(self, requester: Person) -> Any:
        return {name: _filled(value, _scope(requester)) for name, value in self.params.items()}

    def principals(self, requester: Person, result: Any, roster: Roster) -> tuple[str, ...]:
        value = _filled(self.value, _scope(requester) | {"result": result})
        parts = value if isinstance(value, list) else str(value or "").split(",")
        names = tuple(dict.fromkeys(n for part in parts if part for n in principals_in(str(part))))
        if not 0 < len(names) <= _MOST:
            raise NobodyFound(f"It gave {f'over {_MOST} people' if names else 'nobody'}.")
        for name in names:
            if name in (ANYONE, REQUESTER, *roster.lookups) or not roster.is_known(name):
                raise NobodyFound(
                    f'It gave "{shortened(name, 80)}", which is no person or group of the '
                    "configuration, e-mail address, slack:ID or teams:ID."
                )
        return names


def _scope(requester: Person) -> dict[str, Any]:
    email = {"email": requester.trusted_email} if requester.trusted_email else {}
    return {"run": {"requester": requester.brief() | email}}


def _filled(value: Any, scope: dict[str, Any]) -> Any:
    try:
        return fill(value, scope)
    except TemplateError as error:
        raise NobodyFound(f"{value} could not be filled in: {error}") from None
