"""The configuration's sections on people and places, and the mistakes that they can hold."""

import re
from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.approvals import condition_text
from engine.approvals.conditions import Facts, Unjudgeable
from engine.approvals.hooks import PREFIX, Hook
from engine.approvals.lookups import Lookup
from engine.approvals.policies import Policy, Token
from engine.approvals.roster import Accounts, Roster, is_slack_group
from engine.credits import Budget
from engine.people import Person, Place
from engine.schedules import Schedule
from engine.skills.terms import ANYONE, DM, REQUESTER, listed, stages_of
from engine.suggest import suggest, suggest_or_list
from engine.templates import TemplateError, variables
from engine.tools.types import Call, Tool
from engine.yaml_reader import Fault, KeyPath

_OF_THE_REQUESTER = ("id", "name", "email")


class Destination(BaseModel):
    """One conversation, by its id on one platform."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    slack: str | None = Field(default=None, pattern=r"^[CGD][A-Z0-9]+$")
    teams: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if bool(self.slack) == bool(self.teams):
            raise ValueError('Give either slack or teams. In chat, "where" prints the id')
        return self

    @property
    def place(self) -> Place:
        surface = "slack" if self.slack else "teams"
        return Place(surface=surface, conversation=self.slack or self.teams or "")


class Governance(BaseModel):
    people: dict[str, Accounts] = {}
    groups: dict[str, tuple[str, ...]] = {}
    admins: tuple[str, ...] = ()
    destinations: dict[str, Destination] = {}
    notify_failures: str | None = None
    policies: tuple[Policy, ...] = ()
    lookups: dict[str, Lookup] = {}
    budgets: tuple[Budget, ...] = ()
    api_tokens: dict[str, Token] = {}
    hooks: dict[str, Hook] = {}
    schedules: tuple[Schedule, ...] = ()

    @property
    def roster(self) -> Roster:
        return Roster(self.people, self.groups, tuple(self.lookups))

    def faults(self) -> Iterator[Fault]:
        """What no single key shows. A misspelt name would lock people out, or let them in."""
        yield from ((("people",), fault) for fault in self.roster.faults())
        if DM in self.destinations:
            yield ("destinations", DM), f'"{DM}" means direct messages. Choose another name.'
        for name, lookup in self.lookups.items():
            yield from self._unfit_lookup(name, lookup)
        yield from self._unknown(("admins",), self.admins, special=False)
        for name, members in self.groups.items():
            yield from self._unknown(("groups", name), members, special=False)
        yield from self._unknown_place(("notify_failures",), self.notify_failures)
        for name, token in self.api_tokens.items():
            here = ("api_tokens", name)
            yield from self._unknown(here, listed(token.approvers), special=False, votes=True)
            if token.owner is not None:
                yield from self._not_one_person((*here, "owner"), token.owner)
            yield from self._unknown_place(here, token.to, DM)
            if sum(other.token == token.token for other in self.api_tokens.values()) > 1:
                yield here, "Two entries have the same token. Give each its own."
        for name, hook in self.hooks.items():
            yield from self._unfit_hook(name, hook)
        for position, schedule in enumerate(self.schedules):
            yield from self._unknown_place(("schedules", position, "to"), schedule.to)
            yield from self._unfit_owner(("schedules", position, "owner"), schedule)
            if schedule in self.schedules[:position]:
                yield ("schedules", position), "This schedule is there twice. Remove one."
        for position, policy in enumerate(self.policies):
            at = ("policies", position)
            yield from self._unknown((*at, "run_by"), listed(policy.run_by))
            yield from self._unknown((*at, "remember"), listed(policy.remember))
            if policy.condition:
                yield from (((*at, "if"), fault) for fault in _unfit_condition(policy.condition))
            for stage in stages_of(policy.approval):
                yield from self._unknown((*at, "approval"), stage.everyone, votes=True)
                yield from self._unknown_place((*at, "approval"), stage.to, DM)

    def _unfit_hook(self, name: str, hook: Hook) -> Iterator[Fault]:
        at = ("hooks", name)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            yield at, f'"{name}" ends an address. Use up to 64 ASCII letters, digits, _ and -.'
        yield from self._unknown((*at, "approvers"), listed(hook.approvers), special=False)
        yield from self._unknown_place((*at, "to"), hook.to)
        yield from hook.faults(at)
        if PREFIX + name in self.api_tokens:
            yield at, f'The token "{PREFIX}{name}" would own this hook\'s runs. Rename one.'
        if any(token.token == hook.secret for token in self.api_tokens.values()):
            yield (*at, "secret"), "This is also a token in api_tokens. Give the hook its own."

    def _unfit_lookup(self, name: str, lookup: Lookup) -> Iterator[Fault]:
        at = ("lookups", name)
        if name in self.people or name in self.groups:
            kind = "person" if name in self.people else "group"
            yield at, f'"{name}" is both a lookup and a {kind}. Rename one.'
        elif Roster().is_known(name):
            yield at, f'"{name}" cannot name a lookup. Choose another name.'
        yield from _unfit_templates((*at, "params"), lookup.params, ["run"])
        yield from _unfit_templates((*at, "value"), lookup.value, ["result", "run"])

    def _not_one_person(self, at: KeyPath, owner: str) -> list[Fault]:
        if owner in self.groups or is_slack_group(owner):
            return [(at, f'"{owner}" is a group. Name the one person whom its runs act as.')]
        return list(self._unknown(at, (owner,), special=False))

    def _unfit_owner(self, at: KeyPath, schedule: Schedule) -> Iterator[Fault]:
        owner = schedule.owner
        if faults := self._not_one_person(at, owner):
            yield from faults
        elif destination := self.destinations.get(schedule.to):
            surface = destination.place.surface
            (name,) = self.roster.expand([owner])
            addresses = self.people[name].addresses if name in self.people else [name]
            if not any("@" in one or one.startswith(f"{surface}:") for one in addresses):
                remedy = f"Give their {surface} id or their email in people."
                yield at, f'"{owner}" has no account where "{schedule.to}" is. {remedy}'

    def _unknown(
        self, at: KeyPath, principals: tuple[str, ...], *, special: bool = True, votes: bool = False
    ) -> Iterator[Fault]:
        """`votes` is for approvers, among whom alone a lookup may stand."""
        for name in principals:
            if not special and name in (REQUESTER, ANYONE):
                yield at, f'"{name}" cannot be used here. Name people or groups.'
            elif name in self.lookups and not (votes or name in self.people or name in self.groups):
                yield at, f'"{name}" is a lookup, which stands only in approvers. Name people here.'
            elif not self.roster.is_known(name):
                hint = suggest(name, [*self.people, *self.groups, *(self.lookups if votes else ())])
                hint = hint or " Add it, or write an e-mail address, slack:ID or teams:ID."
                yield at, f'"{name}" is not in people or groups.{hint}'

    def _unknown_place(self, at: KeyPath, name: str | None, *also: str) -> Iterator[Fault]:
        known = [*self.destinations, *also]
        if name is not None and name not in known:
            yield at, f'There is no destination "{name}".{suggest_or_list(name, known)}'


def _unfit_condition(source: str) -> Iterator[str]:
    """What compiles, and still cannot be meant."""
    if condition_text.is_constant(source):
        yield (
            '"if" reads nothing of the call. For a rule on every call, remove "if"; to turn a rule '
            "off, remove the rule. Otherwise compare an argument, as in params.amount < 100."
        )
    for pattern in condition_text.patterns(source):
        call = Call(tool=Tool(name="", parameters={}), arguments={})
        try:
            Facts(call, Person(surface="", id="", name="")).holds(f"tool.matches({pattern})", "")
        except Unjudgeable:
            yield f'"if": {pattern} is no pattern in RE2, which has no look-around. For * write .*'


def _unfit_templates(at: KeyPath, value: Any, names: list[str]) -> Iterator[Fault]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unfit_templates((*at, key), inner, names)
    try:
        paths = [read.path for read in variables(value)] if isinstance(value, str) else []
    except TemplateError as error:
        yield at, str(error)
        return
    known = [("run", "requester", field) for field in _OF_THE_REQUESTER]
    for path in paths:
        if path[0] not in names or (
            path[0] == "run" and all(path[:3] != each[: len(path)] for each in known)
        ):
            choices = [*names[:-1], *map(".".join, known)]
            read = ".".join(map(str, path))
            yield at, f'A lookup cannot read "{read}" here.{suggest_or_list(read, choices)}'
