"""The people, rules and tools that a test's run finds in place of a configuration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from engine.approvals.policies import Policy, Token
from engine.approvals.roster import Roster, normal
from engine.approvals.rules import Rules
from engine.conversation import Assistant
from engine.people import Person, Place
from engine.schemas.fitting import fit
from engine.skills.inputs import prepare
from engine.skills.model import Skill
from engine.skills.terms import ANYONE, REQUESTER, is_pattern, stages_of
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

    def _rules(self, skill: Skill) -> Rules:
        test = self._test
        keys = {name: normal(person.key) for name, person in self.people.items()}
        groups: dict[str, tuple[str, ...]] = {name: (key,) for name, key in keys.items()}
        groups |= {name: (*members, _OTHERS) for name, members in test.groups.items()}
        approvals = [step.approval for one in skill.with_called for step in one.steps]
        stages = [
            s for a in [*approvals, *(p.approval for p in test.policies)] for s in stages_of(a)
        ]
        stand_ins = (test.people.get(test.run.requester) or Someone()).approvers
        token = Token(
            token="-" * 16,
            skills=("*",),
            tools=("*",),
            owner=self.owner and self.owner.name,
            approvers=stand_ins or None,
        )
        return Rules(
            policies=(*test.policies, Policy(memory=("*",))),
            roster=_OpenRoster(
                groups=groups, lookups=tuple(test.lookups), everyone=frozenset(keys.values())
            ),
            admins=test.admins,
            destinations={stage.to: self.place for stage in stages if stage.to},
            tokens={self.requester.id: token},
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
