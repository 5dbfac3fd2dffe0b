"""Looking up the people in a command or a form while whoever sent it can still be told no."""

import asyncio
from collections.abc import Mapping
from typing import Any

from engine.approvals.rules import API, Rules
from engine.machine import access, naming
from engine.machine.run import Run
from engine.people import Person
from engine.refusal import Refused
from engine.skills import inputs, person_values
from engine.skills.model import Skill
from engine.skills.terms import REQUESTER
from engine.suggest import suggest
from state.identities import Identities, in_time


class NamedPeople:
    def __init__(self, identities: Identities, rules: Rules, requester: Person, surface: str):
        self._identities, self._rules = identities, rules
        self._requester, self._surface = requester, surface

    async def in_inputs(self, skill: Skill, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, with a `Person` for each input that names one."""
        if not any(item.type == "person" for item in skill.inputs):
            return dict(given)
        values, to_ask = inputs.prepare(skill.inputs, given)
        settled = [item for item in skill.inputs if item not in to_ask]
        named = naming.references(settled, values)
        found = await self._find_all(named)
        for name, text in named.items():
            if not found[name]:
                hint = suggest(text, self._rules.roster.people)
                raise Refused(f'The input "{name}" {inputs.not_found(text)}{hint}')
        return {**given, **found}

    async def in_form(self, run: Run, choice: int, typed: Mapping[str, str]) -> dict[str, str]:
        """Someone who is not found stays a reference, for the machine to refuse.

        The machine first checks who may answer, so nobody else learns who is in the directory.
        """
        question = run.question
        if not (question and 0 <= choice < len(question.choices)):
            return dict(typed)
        sent = (question.poll.values_for(choice) if question.poll else {}) | dict(typed)
        fields = question.choices[choice].fields
        named = naming.references(fields, inputs.people_in_form(fields, sent))
        found = await self._find_all(named)
        looked_up = {name: person_values.written(one) for name, one in found.items() if one}
        return {**typed, **named, **looked_up}

    async def _find_all(self, named: Mapping[str, str]) -> dict[str, Person | None]:
        found = await asyncio.gather(*map(self._find, named.values()))
        return dict(zip(named, found, strict=True))

    async def _find(self, reference: str) -> Person | None:
        principal = naming.one_person(reference, self._rules.roster, self._requester)
        if principal == REQUESTER:
            return None if self._requester.surface == API else self._requester
        if not principal:
            return None
        person = await in_time(self._identities.find(principal, self._surface), "that person")
        return person if person and access.is_admitted(person, self._rules) else None
