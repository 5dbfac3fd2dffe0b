"""Who took part in a run, as its exported test names them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from engine.approvals.roster import is_slack_group
from engine.approvals.rules import Rules
from engine.machine import naming
from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER, listed

_Keys = dict[str, Any]


class Cast:
    """The people who took part, each under one name whichever account they used."""

    def __init__(self, requester: Person, rules: Rules) -> None:
        self._requester, self._rules = requester, rules
        self._named: dict[str, Person] = {}
        #: By principal: whom an ask step found for it, in order.
        self._asked: dict[str, list[str]] = {}
        self._unlisted: list[str] = []
        self.name(requester)

    def name(self, person: Person) -> str:
        roster = self._rules.roster
        for name, known in self._named.items():
            if roster.same(person, known):
                groups = tuple({*known.groups, *person.groups})
                # Templates read the requester as the run has them.
                email = known.email or (None if known.key == self._requester.key else person.email)
                self._named[name] = known.model_copy(update={"groups": groups, "email": email})
                return name
        configured = sorted(roster.aliases(person) & roster.people.keys())
        name = configured[0] if configured else re.sub(r"\W+", "-", person.name.lower()) or "person"
        while name in self._named or (not configured and roster.is_known(name)):
            name += "-2"
        self._named[name] = person
        return name

    def name_value(self, value: Mapping[str, Any]) -> str:
        """For the value of an input or a field of `type: person`."""
        surface = self._requester.surface
        if value["id"] != self._requester.id:
            surfaces = (
                each for each in ("slack", "teams") if naming.platform_id(value["id"], each)
            )
            surface = next(surfaces, surface)
        return self.name(Person(surface=surface, **value))

    def name_of(self, principal: str) -> str:
        return next((name for name, one in self._named.items() if one.key == principal), principal)

    def add_asked(
        self, people: Sequence[Person], found: Mapping[str, Sequence[str]], unlisted: Sequence[str]
    ) -> None:
        """`found` has the keys of the people for whom each principal stood."""
        names = {person.key: self.name(person) for person in people}
        self._unlisted += unlisted
        for principal, keys in found.items():
            members = self._rules.roster.expand([principal])
            self._asked[principal] = [names[key] for key in keys if key in names]
            self._asked[principal] += [name for name in unlisted if name in members]
        # Some are listed by the name that their directory has for them.
        if strays := [n for n in unlisted if not any(n in self._asked[each] for each in found)]:
            self._asked[next(reversed(list(found)))] += strays

    def people(self) -> _Keys:
        found = {
            name: person.model_dump(include={"id", "name", "email", "surface"}, exclude_none=True)
            for name, person in self._named.items()
        }
        for name, person in self._named.items():
            if person.outside:
                # No rule trusts it, and a test has no outsiders.
                found[name].pop("email", None)
        token = self._rules.token_of(self._requester)
        if token and token.approvers:
            found[self.name(self._requester)]["approvers"] = listed(token.approvers)
        return {name: {"unlisted": True} for name in self._unlisted} | found

    def groups(self, text: str) -> _Keys:
        """Only those that `text` mentions, and only their members who took part or were asked."""
        roster = self._rules.roster
        addresses = {a for entry in roster.people.values() for a in entry.addresses}
        addresses |= {member for group in roster.groups.values() for member in group}
        of_platform = {g for p in self._named.values() for g in p.groups if is_slack_group(g)}
        voters = {
            principal: [
                name
                for name, person in self._named.items()
                if roster.includes([principal], person, self._requester)
            ]
            for principal in sorted({*roster.groups, *roster.people, *addresses, *of_platform})
            if f'"{principal}"' in text
        }
        own = {*self._named, *self._unlisted, *(person.key for person in self._named.values())}
        return {
            principal: list(dict.fromkeys([*self._asked.get(principal, ()), *members]))
            for principal, members in (self._asked | voters).items()
            if principal not in (*own, REQUESTER, ANYONE)
        }
