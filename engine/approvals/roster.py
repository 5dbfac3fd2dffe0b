"""Principals: who is who across platforms, and who is in which group."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER

_ADDRESS = re.compile(r"(slack|teams):\S+|[^@\s:]+@[^@\s]+")


class Accounts(BaseModel):
    """One person's entry in `people`."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    slack: str | None = Field(default=None, pattern=r"^[UW][A-Z0-9]+$")
    teams: str | None = Field(default=None, min_length=1)
    email: str | None = Field(default=None, pattern=r"^[^@\s]+@[^@\s]+$")

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if not self.addresses:
            raise ValueError("Give at least one of slack, teams and email")
        return self

    @property
    def addresses(self) -> list[str]:
        given = {"slack:": self.slack, "teams:": self.teams, "": self.email}
        return [normal(prefix + value) for prefix, value in given.items() if value]


def normal(principal: str) -> str:
    """E-mail addresses and Teams ids are the same in either case."""
    return principal.lower() if "@" in principal or principal.startswith("teams:") else principal


def is_slack_group(principal: str) -> bool:
    return principal.startswith("slack:S")


@dataclass(frozen=True)
class Roster:
    people: Mapping[str, Accounts] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The names of principals that a tool works out for each run.
    lookups: tuple[str, ...] = ()

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {a: name for name, entry in self.people.items() for a in entry.addresses}

    def is_known(self, principal: str) -> bool:
        named = principal in self.people or principal in self.groups or principal in self.lookups
        return named or principal in (REQUESTER, ANYONE) or bool(_ADDRESS.fullmatch(principal))

    def is_listed(self, principal: str) -> bool:
        """Whether the operator has named everyone for whom it stands."""
        ours = self.expand([*self.people, *self.groups, REQUESTER]) - {ANYONE}
        return self.expand([principal]) <= ours

    def expand(self, principals: Iterable[str]) -> set[str]:
        """With each of our groups replaced by its members, and each linked address by its name."""
        seen: set[str] = set()
        todo = list(principals)
        while todo:
            if (principal := normal(todo.pop())) not in seen:
                seen.add(principal)
                todo += self.groups.get(principal, ())
        return {self._owners.get(one, one) for one in seen - self.groups.keys()}

    def aliases(self, person: Person) -> set[str]:
        """Every principal that means this one person."""
        found = {normal(person.key)}
        if email := person.trusted_email:
            found.add(email.lower())
        if person.sign_in and not person.outside and self._may_go_by(person.sign_in, found):
            found.add(person.sign_in)
        for name in {self._owners[address] for address in found if address in self._owners}:
            found |= {name, *self.people[name].addresses}
        return found

    def _may_go_by(self, address: str, found: set[str]) -> bool:
        """Not if `people` gives it to someone other than the one whom `found` names."""
        if (name := self._owners.get(address)) is None:
            return True
        names = {self._owners[one] for one in found if one in self._owners}
        return name in names or not (names or self.people[name].teams)

    def names(self, address: str, principals: Iterable[str]) -> bool:
        """Whether the address stands among these principals, or in `people` or `groups`."""
        return address in self._owners or address in self.expand([*principals, *self.groups])

    def account(self, person: Person) -> str:
        """Their name in `people`, so that both platforms share one balance; else their id."""
        return min(self.aliases(person) & self.people.keys(), default=person.key)

    def same(self, one: Person, other: Person) -> bool:
        return one.key == other.key or not self.aliases(one).isdisjoint(self.aliases(other))

    def includes(self, principals: Iterable[str], person: Person, requester: Person) -> bool:
        members = self.expand(principals)
        if ANYONE in members or (REQUESTER in members and self.same(person, requester)):
            return True
        return not members.isdisjoint([*self.aliases(person), *person.groups])

    def can_tell_apart(self, one: Person, other: Person) -> bool:
        """Whether, if these were one human's accounts on two platforms, `same` would know."""
        ours, theirs = self.aliases(one), self.aliases(other)
        kinds = [
            {"name" if a in self.people else "email" if "@" in a else a.split(":")[0] for a in s}
            for s in (ours, theirs)
        ]
        return not kinds[0].isdisjoint(kinds[1])

    def faults(self) -> list[str]:
        faults = [
            f'"{name}" cannot name a person or a group. Choose another name.'
            for name in [*self.people, *self.groups]
            if name in (REQUESTER, ANYONE) or _ADDRESS.fullmatch(name)
        ]
        faults += [
            f'"{name}" is both a person and a group. Rename one.'
            for name in self.people.keys() & self.groups.keys()
        ]
        return faults + [
            f'{address} belongs to both "{name}" and "{self._owners[address]}". Remove one.'
            for name, entry in self.people.items()
            for address in entry.addresses
            if self._owners[address] != name
        ]
