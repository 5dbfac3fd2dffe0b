"""The people, rules and tools that a test's run finds in place of a configuration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engine.approvals.hooks import PREFIX, Hook
from engine.approvals.policies import Policy, Token
from engine.approvals.roster import Accounts, Roster, normal
from engine.approvals.rules import Rules
from engine.conversation import Assistant
from engine.people import Person, Place
from engine.schemas.fitting import fit
from engine.skills import person_values
from engine.skills.inputs import prepare
from engine.skills.model import Skill
from engine.skills.terms import ANYONE, DM, REQUESTER, is_pattern, stages_of
from engine.testing.model import SkillFacts, SkillTest, Someone, ToolFacts
from engine.tools.files import FILE_TOOLS
from engine.tools.types import Call, Tool

#: In every group, for the members whom a test has no use for. To the machine it is a platform's
#: group, whose size it cannot know, so a test need not name a whole quorum to reject a request.
_OTHERS = "slack:S*"


@dataclass(frozen=True)
class _OpenRoster(Roster):
    """A name that the test does not declare is a group of all its people."""

    everyone: frozenset[str] = frozenset()

    def is_known(self, principal: str) -> bool:
        return True

    def is_listed(self, principal: str) -> bool:
        if principal == REQUESTER or not super().is_known(principal):
            return True
        return principal != ANYONE and any(
            principal in (name, *members) for name, members in self.groups.items()
        )

    def expand(self, principals: Iterable[str]) -> set[str]:
        found = super().expand(principals)
        undeclared = {name for name in found - self.everyone if not Roster.is_known(self, name)}
        return found - undeclared | {*self.everyone, _OTHERS} if undeclared else found

    def can_tell_apart(self, one: Person, other: Person) -> bool:
        return True


def person_fields(skill: Skill) -> set[str]:
    """The names of its inputs and its forms' fields that hold a person."""
    steps = [step for one in skill.with_called for step in one.steps]
    forms = [*(one.inputs for one in skill.with_called), *(step.fields for step in steps)]
    forms += [option.fields for step in steps for option in step.options]
    return {field.name for form in forms for field in form if field.type == "person"}


def _people_given(skill: Skill, test: SkillTest) -> Iterator[Any]:
    yield from (test.inputs.get(i.name, i.default) for i in skill.inputs if i.type == "person")
    names = person_fields(skill)
    for answer in test.answers:
        yield from (text for name, text in (answer.fields or {}).items() if name in names)


class World:
    def __init__(self, skill: Skill, test: SkillTest) -> None:
        self._test = test
        run = test.run
        self.place = Place(surface=run.surface, conversation=run.conversation)
        self.thread = self.place.model_copy(update={"thread": run.id})
        members = [m for group in test.groups.values() for m in group if not Roster().is_known(m)]
        members += [name for name in test.looked_up if not Roster().is_known(name)]
        names = [run.requester, run.on_behalf_of, run.owner, *test.people]
        names += [answer.by for answer in test.answers]
        names += [member for member in members if member not in test.groups]
        self.people = {name: self._person(name) for name in names if name}
        for given in _people_given(skill, test):
            if person := self.find_person(given):
                self.people.setdefault(self.name_of(person.id), person)
        #: The test's, with a person for each that names one.
        self.inputs = dict(test.inputs)
        for item in (item for item in skill.inputs if item.type == "person"):
            given = test.inputs.get(item.name, None if item.prompt else item.default)
            self.inputs |= {item.name: person} if (person := self.find_person(given)) else {}
        self.requester = self.people[run.requester]
        self.owner = self.people.get(run.owner or "")
        self.rules = self._rules(skill)
        self._tools = {tool.name: tool for tool in FILE_TOOLS} | {
            name: Tool(
                name=name,
                description=facts.description,
                parameters=facts.json_schema,
                read_only=facts.read_only,
                personal=name.partition("_")[0] if facts.personal else None,
            )
            for name, facts in test.toolbox.items()
            if facts.model_fields_set or all(tool.name != name for tool in FILE_TOOLS)
        }
        named = [id for step in skill.steps for id in step.skills if not is_pattern(id)]
        self._skills = dict.fromkeys([*named, *test.skills], SkillFacts())
        self._skills |= test.skills if isinstance(test.skills, dict) else {}

    def _person(self, name: str) -> Person:
        given = self._test.people.get(name) or Someone()
        surface = given.surface or self._test.run.surface
        return Person(
            surface=surface, id=given.id or name, name=given.name or name, email=given.email
        )

    def name_of(self, principal: str) -> str:
        """What the test calls the person with this id or address. Anything else stays as it is."""
        for name, person in () if principal in self.people else self.people.items():
            if normal(principal) in (person.id, normal(person.key), normal(person.email or "")):
                return name
        return principal

    def find_person(self, given: Any) -> Person | None:
        """As a directory does. Any name is in it, unless it is a group's or marked as unlisted."""
        reference, test = person_values.reference(given), self._test
        if not (isinstance(reference, str) and reference):
            return None
        name = self.name_of(reference.removeprefix("@"))
        name = test.run.owner or test.run.requester if name == REQUESTER else name
        if test.people.get(name, Someone()).unlisted:
            return None
        if name in self.people:
            return self.people[name]
        if name in (ANYONE, *test.groups, *test.lookups):
            return None
        return self._person(name).model_copy(update={"email": name if "@" in name else None})

    def members(self, principal: str, looked_up: Callable[[str], Iterable[str]]) -> list[str]:
        """The names of those for whom it stands, in the order in which the test lists them."""
        test, found, todo, seen = self._test, [], [principal], set()
        while todo:
            if (name := todo.pop(0)) in seen:
                continue
            seen.add(name)
            if name in test.lookups:
                todo[:0] = looked_up(name)
            elif name in test.groups:
                todo[:0] = test.groups[name]
            elif self.name_of(name) in self.people or Roster().is_known(name):
                found.append(name)
            else:
                todo[:0] = self.people
        return found

    def _rules(self, skill: Skill) -> Rules:
        test = self._test
        keys = {name: normal(person.key) for name, person in self.people.items()}
        groups: dict[str, tuple[str, ...]] = {name: (key,) for name, key in keys.items()}
        # A person's value holds only their id, by which a template then names them.
        groups = {person.id: groups[name] for name, person in self.people.items()} | groups
        # They have no accounts. This only tells the machine that each is one person.
        individuals = dict.fromkeys(groups, Accounts.model_construct())
        groups |= {name: (*members, _OTHERS) for name, members in test.groups.items()}
        approvals = [step.approval for one in skill.with_called for step in one.steps]
        stages = [
            s for a in [*approvals, *(p.approval for p in test.policies)] for s in stages_of(a)
        ]
        steps = [step for one in skill.with_called for step in one.steps]
        places = [*(stage.to for stage in stages), *(step.to for step in steps if step.to != DM)]
        stand_ins = (test.people.get(test.run.requester) or Someone()).approvers
        token = Token(
            token="-" * 16,
            skills=("*",),
            tools=("*",),
            owner=self.owner and self.owner.name,
            approvers=stand_ins or None,
        )
        hooks = {}
        if self.requester.id.startswith(PREFIX):
            name = self.requester.id.removeprefix(PREFIX)
            hooks[name] = Hook(
                secret=token.token, skill=skill.id, to=name, approvers=token.approvers
            )
            places.append(name)
        return Rules(
            policies=(*test.policies, Policy(memory=("*",))),
            roster=_OpenRoster(
                people=individuals,
                groups=groups,
                lookups=tuple(test.lookups),
                everyone=frozenset(keys.values()),
            ),
            admins=test.admins,
            destinations={name: self.place for name in places if name},
            tokens={self.requester.id: token},
            hooks=hooks,
            workspace=test.run.workspace,
            servers=test.run.servers,
            assistant=Assistant(tools=tuple(test.toolbox)),
        )

    async def find(self, name: str) -> Tool:
        """As a toolbox does."""
        return self.tool(name)

    async def tools(self) -> list[Tool]:
        return list(self._tools.values())

    async def skills(self) -> list[Skill]:
        return [*map(self.skill, self._skills)]

    def skill(self, id: str) -> Skill:
        facts = self._skills[id]
        keys: dict[str, Any] = dict(facts) | {"inputs": facts.inputs or ()}
        return Skill.model_construct(id=id, name=id, steps=(), **keys)

    def check_inputs(self, skill: str, given: Mapping[str, Any]) -> None:
        """Refuses what the skill would."""
        facts = self._skills[skill]
        if facts.inputs is not None and not facts.conversational:
            prepare(facts.inputs, given)

    def call(self, name: str, arguments: Any) -> Call:
        """Raises `Misfit`."""
        tool = self.tool(name)
        fitted, facts = fit(arguments, tool.parameters), self._test.toolbox.get(tool.name)
        has_schema = tool in FILE_TOOLS or (facts and "json_schema" in facts.model_fields_set)
        if not has_schema and any(rule.condition for rule in self._test.policies):
            # Or no condition could be judged, since the tool would declare none of them.
            schema: dict[str, Any] = tool.parameters | {"properties": {key: {} for key in fitted}}
            tool = tool.model_copy(update={"parameters": schema})
        return Call(tool=tool, arguments=fitted)

    def tool(self, name: str) -> Tool:
        """By full or bare name. One that the test does not describe writes, and takes anything."""
        described = self._tools.get(name) or next(
            (tool for full, tool in self._tools.items() if full.endswith(f"_{name}")), None
        )
        return described or Tool(name=name, parameters=ToolFacts().json_schema)
